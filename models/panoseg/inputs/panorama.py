"""The one way in: a photo, with its depth and normals, to what a network is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from panoseg.errors import InputError
from panoseg.inputs.align import align
from panoseg.inputs.depth import DepthSummary, depth_on_sphere, single_channel
from panoseg.inputs.gpano import place
from panoseg.inputs.lookalikes import is_depth_map, is_fisheye_pair
from panoseg.inputs.normals import normals_on_sphere
from panoseg.inputs.photo import DEPTH_AS_PHOTO, Photo
from panoseg.inputs.placement import Placement
from panoseg.inputs.raster import read_raster
from panoseg.inputs.resample import photo_on_sphere
from panoseg.inputs.source import Limits, Size, Source
from panoseg.inputs.units import parse_depth_unit
from panoseg.options import SegmentOptions


@dataclass(frozen=True, eq=False)
class Panorama:
    """Checked inputs on the whole, level sphere, at the model's size."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None
    """Metres along the ray, and 0 where missing."""
    normals: NDArray[np.uint8] | None
    seen: NDArray[np.bool_] | None
    """Where the photo has a picture; None if it has one everywhere."""
    depth_summary: DepthSummary | None
    warnings: tuple[str, ...]
    placement: Placement
    photo: Callable[[Size], NDArray[np.uint8]] = field(repr=False)
    """The input as a viewer shows it, at any size."""
    options: SegmentOptions


def read_panorama(
    rgb: Source,
    depth: Source | None = None,
    normals: Source | None = None,
    options: SegmentOptions = SegmentOptions(),  # noqa: B008 (it is frozen)
    *,
    size: Size = (512, 1024),
    limits: Limits = Limits(),  # noqa: B008 (it is frozen)
) -> Panorama:
    """Decode and check one panorama's inputs, or raise an InputError that names the field. Thread-safe."""
    unit = parse_depth_unit(options.depth_unit)
    photo = Photo(rgb, limits)
    decoded = photo.decode(max(size))
    placement, warnings = place(decoded.size, decoded.xmp)
    if options.pose is not None:
        placement = placement.posed(*options.pose, "request")
    colours, seen = photo_on_sphere(decoded.pixels, placement, size)
    if seen is not None and not seen.any():
        raise InputError("rgb", "the photo is wholly transparent; save it without its alpha channel")
    if is_depth_map(colours, decoded.sixteen_bit):
        raise InputError("rgb", DEPTH_AS_PHOTO)
    if is_fisheye_pair(decoded.pixels):
        raise InputError("rgb", "it shows two fisheye circles; stitch them to a 2:1 equirectangular panorama first")

    metres = summary = vectors = None
    if depth is not None:
        raster = read_raster("depth", depth, limits)
        aligned = align("depth", replace(raster, values=single_channel(raster.values)), placement, decoded.orientation)
        metres, summary = depth_on_sphere(aligned, unit, placement, size)
        warnings += aligned.warnings("depth")
    if normals is not None:
        aligned = align("normals", read_raster("normals", normals, limits), placement, decoded.orientation)
        vectors = normals_on_sphere(aligned, placement, size)
        warnings += aligned.warnings("normals")
    return Panorama(colours, metres, vectors, seen, summary, tuple(warnings), placement, photo.shown, options)
