"""A colour for each class.

The lists were searched for the largest least distance in CIELAB, taken over normal vision and simulated protanopia,
deuteranopia and tritanopia: 22 within the named colours, and 13 with the spare ones.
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
}
_SPARE = (
    *("#d278ff", "#5d15ff", "#542730", "#4b6fae", "#d26642", "#66540c", "#4b0ca5", "#ffae39", "#93c9ff", "#a5c9a5"),
    *("#6f6f93", "#660c4b", "#edaec9", "#8139b7", "#c0a542", "#a5ffe4", "#541e66", "#ae546f", "#d2d28a"),
)


def class_colors(classes: Sequence[str]) -> tuple[str, ...]:
    """A different "#rrggbb" for each class. A common class has the same colour in every model."""
    named = {classes.index(name): color for name, color in _NAMED.items() if name in classes}
    others = (color for color in chain(_NAMED.values(), _SPARE, map(_spiral, count())) if color not in named.values())
    return tuple(named.get(index) or next(others) for index in range(len(classes)))


def palette_bytes(classes: Sequence[str]) -> bytes:
    """256 RGB triples, by class id; black where there is no class."""
    return bytes.fromhex("".join(color[1:] for color in class_colors(classes))).ljust(3 * 256, b"\0")


def _spiral(step: int) -> str:
    # Irrational steps never come back to a colour.
    rgb = colorsys.hls_to_rgb(step * 0.618034 % 1, 0.3 + 0.5 * (step * 0.414214 % 1), 0.7)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()
