"""The one way in: a photo, with its depth and normals, to what a network is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from panoseg.errors import InputError
from panoseg.inputs.align import align
from panoseg.inputs.depth import DepthSummary, read_depth
from panoseg.inputs.filters import CHECK_SIZE, resized
from panoseg.inputs.framing import place
from panoseg.inputs.lookalikes import is_depth_map
from panoseg.inputs.normals import normals_on_sphere
from panoseg.inputs.padding import padding
from panoseg.inputs.photo import DEPTH_AS_PHOTO, Photo
from panoseg.inputs.placement import Placement
from panoseg.inputs.raster import read_raster
from panoseg.inputs.resample import level, photo_on_sphere
from panoseg.inputs.source import Array, Limits, Size, Source
from panoseg.inputs.units import parse_depth_unit
from panoseg.options import SegmentOptions

PoseFinder = Callable[[Array, Array | None], tuple[float, float] | None]
"""From a camera's sphere [H, W, 3] and where it has a picture, to its pitch and roll; None to take it as level."""


@dataclass(frozen=True, eq=False)
class Panorama:
    """Checked inputs on the whole, level sphere, at the model's size."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None
    """Metres along the ray, and 0 where missing. None if none was sent, or if it is not this photo's."""
    normals: NDArray[np.uint8] | None
    seen: NDArray[np.bool_] | None
    """Where the photo has a picture; None if it has one everywhere."""
    depth_summary: DepthSummary | None
    warnings: tuple[str, ...]
    placement: Placement
    photo: Callable[[Size], NDArray[np.uint8]] = field(repr=False)
    """The input as a viewer shows it at any size, decoded anew into an array that the caller owns."""
    options: SegmentOptions
    detail: NDArray[np.uint8] | None = field(default=None, repr=False)
    """The input as it was decoded, RGB or RGBA and perhaps reduced; None if it is no finer than `rgb`."""


def read_panorama(
    rgb: Source,
    depth: Source | None = None,
    normals: Source | None = None,
    options: SegmentOptions = SegmentOptions(),  # noqa: B008 (it is frozen)
    *,
    size: Size = (512, 1024),
    limits: Limits = Limits(),  # noqa: B008 (it is frozen)
    find_pose: PoseFinder | None = None,
) -> Panorama:
    """Decode and check one panorama's inputs, or raise an InputError that names the field. Thread-safe.

    `find_pose` is asked only if neither the options nor the photo's tags give a pose.
    """
    unit = parse_depth_unit(options.depth_unit)
    photo = Photo(rgb, limits)
    decoded = photo.decode(decoded_length(size))
    placement, warnings = place(decoded.size, decoded.xmp, _grey(decoded.pixels), options)
    colours, seen = _on_sphere(decoded.pixels, placement, size)
    if is_depth_map(colours, decoded.sixteen_bit):
        raise InputError("rgb", DEPTH_AS_PHOTO)

    left, _, right, _ = placement.crop
    detail = decoded.pixels if decoded.pixels.shape[1] > size[1] * (right - left) + 0.5 else None

    metres = summary = vectors = fault = None
    upload = None if depth is None else read_depth(depth, placement, decoded.orientation, limits)
    if upload or (find_pose and not placement.pose_source):
        view, pictured = colours, seen
        if size < CHECK_SIZE and detail is not None:  # A small model must not blunt the checks.
            view, pictured = _on_sphere(detail, placement, CHECK_SIZE)
        if find_pose and not placement.pose_source and (pose := find_pose(view, pictured)):
            placement = placement.posed(*pose, "picture")
        fault = upload and upload.mismatch(_grey(view), pictured)
    if fault:
        left_out = "The depth was" if normals is None else "The depth and normals were"
        warnings.append(f"{left_out} left out, since the depth map is not this photo's: {fault}.")
    elif upload:
        metres, summary, remarks = upload.in_metres(unit, options.camera_height, placement, size)
        warnings += remarks
    if normals is not None and not fault:
        aligned = align("normals", read_raster("normals", normals, limits), placement, decoded.orientation)
        vectors = normals_on_sphere(aligned, placement, size)
        warnings += aligned.warnings("normals")

    if seen is not None:
        # Levelling errs towards seen, so that every pixel of the input finds a label when it is turned back.
        seen = level(seen.astype(np.float32), placement, "bilinear") > 0
    colours = level(colours, placement, "bilinear")
    return Panorama(colours, metres, vectors, seen, summary, tuple(warnings), placement, photo.shown, options, detail)


def decoded_length(size: Size) -> int:
    """The fewest pixels that a photo's longer side is decoded to: twice the model's, to place edges between its own."""
    return max(2 * max(size), *CHECK_SIZE)


def _on_sphere(pixels: Array, placement: Placement, size: Size) -> tuple[Array, Array | None]:
    """The camera's sphere, and where it has a picture. Padding keeps its colour, which released heads learnt."""
    colours, seen = photo_on_sphere(pixels, placement.crop, size)
    if seen is None:
        padded = padding(colours)
        return colours, None if padded is None else ~padded
    if not seen.any():
        raise InputError("rgb", "the photo is wholly transparent; save it without its alpha channel")
    return colours, seen


def _grey(pixels: Array) -> Array:
    """No larger than the checks need, and black where it is transparent."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if pixels.shape[2] == 4:
        grey *= pixels[..., 3] > 0
    return resized(grey, (min(len(grey), CHECK_SIZE[0]), min(grey.shape[1], CHECK_SIZE[1])))
