"""The `ply` format: a level, coloured and labelled point cloud."""

import json
import math

import numpy as np

from panoseg.errors import InputError
from panoseg.geometry.sphere import rays
from panoseg.options import RenderOptions
from panoseg.outputs.regions import NO_LABEL
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.segments import FIRST_INSTANCE

_TYPES = {"float": "<f4", "uchar": "u1", "ushort": "<u2"}
_PROPERTIES = {
    **dict.fromkeys(("x", "y", "z", "confidence"), "float"),
    **dict.fromkeys(("red", "green", "blue", "label"), "uchar"),
    "instance": "ushort",
    # CloudCompare's command line loads only one extra property, but every one whose name begins like this.
    "scalar_label": "uchar",
    "scalar_instance": "ushort",
    "scalar_confidence": "float",
}


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    depth, surface = result.panorama.depth, result.surface
    if depth is None or surface is None:
        raise InputError("depth", "a point cloud needs a depth map; add one, or choose another format")
    step = math.ceil(depth.shape[1] / (options.max_width or depth.shape[1]))
    kept = np.zeros(depth.shape, np.bool_)
    kept[::step, ::step] = True
    kept &= (depth > 0) & (result.grid_labels != NO_LABEL)

    points = surface.level @ rays(depth.shape).numpy()[kept].T * depth[kept]
    label, confidence = result.grid_labels[kept], result.confidence[kept]
    instance = result.segments.ids[kept].clip(FIRST_INSTANCE - 1) - (FIRST_INSTANCE - 1)
    columns = [*points, confidence, *result.panorama.rgb[kept].T, label, instance, label, instance, confidence]
    vertices = np.rec.fromarrays(columns, dtype=[(name, _TYPES[kind]) for name, kind in _PROPERTIES.items()])
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment metres from the camera: x right, y ahead, z up",
        *(f"comment label {label} {json.dumps(name)}" for label, name in enumerate(result.classes)),
        f"element vertex {len(vertices)}",
        *(f"property {kind} {name}" for name, kind in _PROPERTIES.items()),
        "end_header\n",
    ]
    return "\n".join(header).encode() + vertices.tobytes()
