"""How much memory an upload will take to decode, from its headers alone."""

import math
from typing import NamedTuple

from panoseg.inputs.panorama import decoded_length
from panoseg.inputs.photo import Photo
from panoseg.inputs.raster import read_header
from panoseg.inputs.source import Limits, Size, Source

# Levelling, filling and the checks, for each pixel of the model's size.
_WORK_BYTES = 160


class Footprint(NamedTuple):
    bytes: int
    """An upper estimate of what `read_panorama` holds at its peak, beside the files themselves."""
    pixels: int
    """Of the photo at its full size, which is the size of its labels."""
    photo_bytes: int
    """An upper estimate of the peak of `Panorama.photo` at that size, with its result."""


def decoded_bytes(
    rgb: Source,
    depth: Source | None = None,
    normals: Source | None = None,
    *,
    size: Size = (512, 1024),
    limits: Limits = Limits(),  # noqa: B008 (it is frozen)
) -> Footprint:
    """What these inputs will take. One that is unreadable or past a limit is refused, as `read_panorama` would."""
    photo = Photo(rgb, limits)
    pixels = math.prod(photo.open().size)
    decoding, showing = photo.peak_bytes(decoded_length(size))
    peaks = [decoding]
    kept = 4 * min(pixels, 2 * decoded_length(size) ** 2)  # `Panorama.detail` stays while the maps are read.
    for field, source in (("depth", depth), ("normals", normals)):
        if source is not None:
            header = read_header(field, source, limits)
            peaks.append(kept + 3 * header.bytes + 3 * header.pixels)
    return Footprint(max(peaks) + _WORK_BYTES * size[0] * size[1], pixels, showing)
