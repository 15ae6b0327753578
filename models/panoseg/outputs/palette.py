"""A colour for each class.

The colours were searched for the largest least distance in CIELAB, taken over normal vision and simulated protanopia,
deuteranopia and tritanopia: 22 among the first 13, and 13 among all 33 (25 in normal vision).
"""

import colorsys
from collections.abc import Sequence
from itertools import chain, count

_NAMED = {
    "beam": "#39390c",
    "board": "#9ced6f",
    "bookcase": "#4bb76f",
    "ceiling": "#dbedb7",
    "chair": "#f6db0c",
    "clutter": "#a59c9c",
    "column": "#15398a",
    "door": "#ed5d15",
    "floor": "#8c564b",
    "sofa": "#a5276f",
    "table": "#8142db",
    "wall": "#819cc9",
    "window": "#5deded",
    "cabinet": "#e4a5ff",
    "counter": "#a515ff",
    "bed": "#5d1527",
    "stairs": "#934b0c",
    "picture": "#ff39b7",
    "mirror": "#0c9cff",
    "screen": "#300c8a",
    "curtain": "#eda50c",
    "plant": "#788142",
    "lamp": "#ff6f66",
    "rug": "#c9a542",
    "appliance": "#4b0c5d",
    "sanitary": "#ffa5c9",
    "person": "#ff42ff",
    "tripod": "#0c0cf6",
    "toilet": "#ed0c30",
    "sink": "#9c0c27",
    "bathtub": "#c039c0",
    "refrigerator": "#30394b",
    "outdoors": "#0c8193",
}


def class_colors(classes: Sequence[str]) -> tuple[str, ...]:
    """A different "#rrggbb" for each class. A common class has the same colour in every model.

    Other classes take the colours that are left, in order, so `shelf` has that of `bookcase` in the bundled models.
    """
    named = {classes.index(name): color for name, color in _NAMED.items() if name in classes}
    others = (color for color in chain(_NAMED.values(), map(_spiral, count())) if color not in named.values())
    return tuple(named.get(index) or next(others) for index in range(len(classes)))


def palette_bytes(classes: Sequence[str]) -> bytes:
    """256 RGB triples, by class id; black where there is no class."""
    return bytes.fromhex("".join(color[1:] for color in class_colors(classes))).ljust(3 * 256, b"\0")


def _spiral(step: int) -> str:
    # Irrational steps never come back to a colour.
    rgb = colorsys.hls_to_rgb(step * 0.618034 % 1, 0.3 + 0.5 * (step * 0.414214 % 1), 0.7)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()
