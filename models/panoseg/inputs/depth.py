"""Depth maps: which pixels are distances, and how many metres they are."""

from dataclasses import dataclass, replace

import numpy as np

from panoseg.errors import InputError
from panoseg.inputs.align import Aligned, align
from panoseg.inputs.filters import CHECK_SIZE, resized
from panoseg.inputs.floor import Levels, find_levels
from panoseg.inputs.pairing import mismatch
from panoseg.inputs.placement import WHOLE_SPHERE, Placement
from panoseg.inputs.raster import read_raster
from panoseg.inputs.ray_check import check_along_rays, check_sign
from panoseg.inputs.resample import level, nearest_on_sphere
from panoseg.inputs.source import Array, Limits, Size, Source
from panoseg.inputs.units import DepthUnit, checked_default_unit, doubt_about

# The largest 16-bit integer and float, which writers use for "no reading" and keep when they convert to wider types.
_MARKERS = (65535, 65504)
_NO_HIT = 1e9
# A renderer's far plane is no surface. A ratio needs no unit: in a room, this one is some 400 m.
_FAR_PLANE_OVER_LOWER_QUARTILE = 250
_SAMPLES = 2**18


@dataclass(frozen=True)
class DepthSummary:
    unit: str
    median_m: float
    valid: float
    """The share of the upload's pixels that hold a distance."""


class DepthMap:
    """An uploaded map of distances along each ray, still in its own unit and on its camera's sphere."""

    def __init__(self, aligned: Aligned) -> None:
        self._aligned, self._values = aligned, aligned.values[..., 0]
        check_sign(self._values)
        self._valid = _valid(self._values)
        # No finer than the upload, since repeated pixels would turn the floor into steps.
        _, top, _, bottom = aligned.crop
        rows = min(CHECK_SIZE[0], round(len(self._values) / (bottom - top)))
        self._checked = self._on_sphere((rows, 2 * rows))
        check_along_rays(self._checked)

    def mismatch(self, grey: Array, seen: Array | None) -> str | None:
        """Why it cannot be the depth of this photo, which is on the same sphere; None unless that is clear."""
        size = min(self._checked.shape, grey.shape)
        distances = self._checked if size == self._checked.shape else self._on_sphere(size)
        pictured = np.ones(size, bool) if seen is None else nearest_on_sphere(seen, WHOLE_SPHERE, size, outside=0)
        return mismatch(resized(grey, size), pictured, distances)

    def in_metres(
        self, unit: DepthUnit | None, camera_height: float | None, placement: Placement, size: Size
    ) -> tuple[Array, DepthSummary, list[str]]:
        """Metres as float32 [H, W], level, with 0 for missing; their summary; and warnings."""
        distances = level(self._on_sphere(size), placement, "nearest")
        if not distances.any():
            cause = "too few valid pixels to use" if self._valid.any() else "no valid pixel"
            raise InputError("depth", f"it has {cause}; 0, 65535, NaN, infinite, negative and huge values are missing")
        median = float(np.median(_sample(self._values, self._valid)))
        warnings = self._aligned.warnings("depth")

        def levels(thorough: bool) -> Levels:
            return find_levels(self._checked, placement.rotation, thorough)

        if unit is None:
            unit = checked_default_unit(levels(True), camera_height, integers=self._values.dtype.kind != "f")
        elif doubt_about(unit, levels(False), median, camera_height):
            warnings += filter(None, [doubt_about(unit, levels(True), median, camera_height)])
        summary = DepthSummary(unit.name, median * unit.metres, int(np.count_nonzero(self._valid)) / self._valid.size)
        return distances * np.float32(unit.metres), summary, warnings

    def _on_sphere(self, size: Size) -> Array:
        values, valid = (nearest_on_sphere(each, self._aligned.crop, size, 0) for each in (self._values, self._valid))
        return np.where(valid, values, 0).astype(np.float32)


def read_depth(source: Source, placement: Placement, orientation: int, limits: Limits) -> DepthMap:
    """Decode a depth map, and lay it over a photo that has this placement and EXIF orientation."""
    raster = read_raster("depth", source, limits)
    return DepthMap(align("depth", replace(raster, values=_single_channel(raster.values)), placement, orientation))


def _single_channel(values: Array) -> Array:
    """[H, W, C] to [H, W, 1], if it can hold distances. Alpha is dropped, and so are a blank green and blue."""
    remedy = "export the distances themselves, as a 16-bit PNG or in a float format"
    step = max(1, len(values) // 256)
    colours = values[::step, ::step, :3]
    if values.shape[2] > 2 and colours[..., 1:].any():
        with np.errstate(all="ignore"):  # Lossy EXR leaves equal channels a little apart.
            if not np.allclose(colours.astype(np.float32), colours[..., :1].astype(np.float32), 0.01, equal_nan=True):
                raise InputError("depth", f"its channels differ, as in a photo or a colour-mapped picture; {remedy}")
    if values.itemsize == 1:
        raise InputError("depth", f"it is 8-bit, and 256 levels are only a picture of depth; {remedy}")
    return values[..., :1]


def _valid(values: Array) -> Array:
    with np.errstate(all="ignore"):  # The bounds need not fit the file's number type.
        valid: Array = (values > 0) & (values < _NO_HIT)
        for marker in _MARKERS:
            valid &= values != marker
        if valid.any():
            valid &= values < _FAR_PLANE_OVER_LOWER_QUARTILE * float(np.quantile(_sample(values, valid), 0.25))
    return valid


def _sample(values: Array, valid: Array) -> Array:
    """Enough of the valid values for a quantile."""
    chosen = values[valid]
    return chosen[:: len(chosen) // _SAMPLES | 1].astype(np.float64)
