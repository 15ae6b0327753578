"""EXIF orientation: from pixels as they are stored to pixels as a viewer shows them."""

import struct

from PIL import ExifTags, Image

from panoseg.inputs.source import Array

UPRIGHT = 1
# What to do, in order: swap rows with columns, reverse the rows, reverse the columns.
_STEPS = {
    UPRIGHT: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def orientation_of(image: Image.Image) -> int:
    """The image's tag; upright if it is absent, invalid or in EXIF that cannot be parsed."""
    try:
        return valid_orientation(image.getexif().get(ExifTags.Base.Orientation))
    except SyntaxError, ValueError, struct.error:
        return UPRIGHT


def valid_orientation(tag: object) -> int:
    return int(tag) if isinstance(tag, int) and tag in _STEPS else UPRIGHT


def is_sideways(orientation: int) -> bool:
    return _STEPS[orientation][0]


def upright(pixels: Array, orientation: int) -> Array:
    """A view of [H, W, ...] the right way up."""
    swap, reverse_rows, reverse_columns = _STEPS[orientation]
    if swap:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if reverse_rows else 1, :: -1 if reverse_columns else 1]


def axis_signs(orientation: int) -> tuple[int, int, int]:
    """What `upright` does to a vector's x, y and z. A sideways image is no panorama, and has no axes of its own."""
    swap, reverse_rows, reverse_columns = _STEPS[orientation]
    return (1, 1, 1) if swap else (-1 if reverse_columns else 1, 1, -1 if reverse_rows else 1)
