"""The `label-studio` format: a list of tasks, one for each photo, with the instances as predicted brush masks."""

import json
from collections.abc import Iterable, Sequence
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from panoseg.options import RenderOptions
from panoseg.outputs.arrays import Bytes, Integers, Size
from panoseg.outputs.palette import class_colors
from panoseg.outputs.runs import Runs
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.segments import FIRST_INSTANCE
from panoseg.outputs.selection import shown_ids

_IMAGE, _BRUSH = "image", "labels"
_LONGEST_RUN = 1 << 16


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    layout, segments = result.layout(options.max_width), result.segments
    regions = [
        {
            "id": str(index - FIRST_INSTANCE + 1),
            "type": "brushlabels",
            "from_name": _BRUSH,
            "to_name": _IMAGE,
            "original_width": layout.frame.size[1],
            "original_height": layout.frame.size[0],
            "image_rotation": 0,
            "score": round(float(segments.scores[index]), 4),
            "value": {
                "format": "rle",
                "rle": _brush(rows, layout.frame.size),
                "brushlabels": [result.classes[segments.classes[index]]],
            },
        }
        for index, rows in layout.instance_rows(shown_ids(options.classes, result.classes)).items()
    ]
    task = {
        "data": {_IMAGE: f"/data/local-files/?d={quote(name, errors='surrogateescape')}"},
        "predictions": [{"model_version": f"panoseg {result.model}", "result": regions}],
    }
    return _document([task])


def merge(parts: Iterable[bytes]) -> bytes:
    return _document([task for part in parts for task in json.loads(part)])


def labelling_config(classes: Sequence[str]) -> bytes:
    """The XML that sets up a Label Studio project for the `label-studio` files of a model with these classes."""
    view = Element("View")
    SubElement(view, "Image", name=_IMAGE, value=f"${_IMAGE}", zoom="true", zoomControl="true")
    brush = SubElement(view, "BrushLabels", name=_BRUSH, toName=_IMAGE)
    for name, color in zip(classes, class_colors(classes), strict=True):
        SubElement(brush, "Label", value=name, background=color)
    indent(view)
    return tostring(view, "unicode").encode() + b"\n"


def _brush(rows: Runs, size: Size) -> list[int]:
    """Label Studio's run-length encoding of an RGBA picture, as a stream of bits cut into bytes."""
    lengths = 4 * np.array(rows.lengths(size[1], size[0]))
    pieces = -(-lengths // _LONGEST_RUN)
    counts = np.full(pieces.sum(), _LONGEST_RUN - 1)
    counts[pieces.cumsum()[pieces > 0] - 1] = (lengths[pieces > 0] - 1) % _LONGEST_RUN
    values = np.repeat(np.arange(lengths.size) % 2 * 255, pieces)
    # The header: the number of values, their width (8 bits), and the widths that a count may have (3, 4, 8 and 16).
    header = _bits(np.array([int(lengths.sum()) << 21 | 7 << 16 | 0x237F]), 53)
    # Each run: a set bit for "repeat", the choice of the 16-bit count, that count less one, and the value.
    encoded: list[int] = np.packbits(np.append(header, _bits(0b111 << 24 | counts << 8 | values, 27))).tolist()
    return encoded


def _bits(numbers: Integers, width: int) -> Bytes:
    return np.unpackbits(numbers.astype(">u8").view(np.uint8)).reshape(-1, 64)[:, -width:].ravel()


def _document(tasks: Sequence[object]) -> bytes:
    return json.dumps(tasks, separators=(",", ":")).encode()
