"""Uploaded surface normals."""

import numpy as np

from panoseg.errors import InputError
from panoseg.geometry.normals import MISSING_NORMAL
from panoseg.inputs.align import Aligned
from panoseg.inputs.orientation import UPRIGHT, axis_signs
from panoseg.inputs.placement import Placement
from panoseg.inputs.resample import level, nearest_on_sphere
from panoseg.inputs.source import Array, Size

_LENGTH_TOLERANCE = 0.1
_FORMS = "an image of 127.5 + 127.5 n with (128, 128, 128) for missing, or a float array of n"


def normals_on_sphere(aligned: Aligned, placement: Placement, size: Size) -> Array:
    """127.5 + 127.5 n as uint8 [H, W, 3], with the pixels and their vectors levelled."""
    values = aligned.values[..., :3]
    floats = values.dtype.kind == "f"
    if values.shape[2] != 3 or not (floats or (values.dtype.kind == "u" and values.itemsize <= 2)):
        raise InputError("normals", f"it has {values.shape[2]} channel(s) of {values.dtype}; normals are {_FORMS}")

    half = 0 if floats else np.iinfo(values.dtype).max / 2
    sphere = nearest_on_sphere(values, aligned.crop, size, outside=round(half))
    vectors = np.clip(sphere if floats else sphere / half - 1, -2, 2).astype(np.float32)
    length = np.linalg.norm(vectors, axis=-1)
    known = length > _LENGTH_TOLERANCE
    if not known.any():
        raise InputError("normals", f"every pixel is missing; normals are {_FORMS}")
    unit = np.mean(np.abs(length[known] - 1) < _LENGTH_TOLERANCE)
    if unit < 0.5:
        raise InputError("normals", f"only {unit:.0%} of its pixels are unit vectors; normals are {_FORMS}")

    if sphere.dtype == np.uint8 and aligned.orientation == UPRIGHT and not placement.tilted:
        return sphere
    turned = (vectors * axis_signs(aligned.orientation)) @ placement.rotation.numpy().T
    encoded = np.where(known[..., None], np.rint(127.5 + 127.5 * turned).clip(0, 255), MISSING_NORMAL)
    return level(encoded.astype(np.uint8), placement, "nearest")
