"""Depth maps: which pixels are distances, and how many metres they are."""

from dataclasses import dataclass

import numpy as np

from panoseg.errors import InputError
from panoseg.inputs.align import Aligned
from panoseg.inputs.floor import FINE_ROWS, floor_distance
from panoseg.inputs.placement import Placement
from panoseg.inputs.resample import level, nearest_on_sphere
from panoseg.inputs.source import Array, Size
from panoseg.inputs.units import DepthUnit, checked_default_unit

# The largest 16-bit integer and float, which writers use for "no reading" and keep when they convert to wider types.
_MARKERS = (65535, 65504)
_NO_HIT = 1e9
# A renderer's far plane is no surface. A ratio needs no unit: in a room, this one is some 400 m.
_FAR_PLANE_OVER_LOWER_QUARTILE = 250
_SAMPLES = 2**20


@dataclass(frozen=True)
class DepthSummary:
    unit: str
    median_m: float
    valid: float
    """The share of the upload's pixels that hold a distance."""


def single_channel(values: Array) -> Array:
    """[H, W, C] to [H, W, 1], if it can hold distances. Alpha is dropped."""
    remedy = "export the distances themselves, as a 16-bit PNG or in a float format"
    step = max(1, len(values) // 256)
    colours = values[::step, ::step, : 3 if values.shape[2] > 2 else 1]
    with np.errstate(all="ignore"):  # Lossy EXR leaves equal channels a little apart.
        if not np.allclose(colours.astype(np.float32), colours[..., :1].astype(np.float32), 0.01, equal_nan=True):
            raise InputError("depth", f"its channels differ, as in a photo or a colour-mapped picture; {remedy}")
    if values.itemsize == 1:
        raise InputError("depth", f"it is 8-bit, and 256 levels are only a picture of depth; {remedy}")
    return values[..., :1]


def depth_on_sphere(
    aligned: Aligned, unit: DepthUnit | None, placement: Placement, size: Size
) -> tuple[Array, DepthSummary]:
    """Metres as float32 [H, W], level, with 0 for missing."""
    values = aligned.values[..., 0]
    valid = _valid(values)

    def at(grid: Size) -> Array:
        sphere = nearest_on_sphere(values, aligned.crop, grid, outside=0)
        return np.where(nearest_on_sphere(valid, aligned.crop, grid, outside=0), sphere, 0).astype(np.float32)

    distances = level(at(size), placement, "nearest")
    if not distances.any():
        cause = "too few valid pixels to use" if valid.any() else "no valid pixel"
        raise InputError("depth", f"it has {cause}; 0, 65535, NaN, infinite, negative and huge values are missing")

    if unit is None:
        # No finer than the upload, since repeated pixels would turn the floor into steps.
        _, top, _, bottom = aligned.crop
        rows = min(FINE_ROWS, round(len(values) / (bottom - top)))
        floor = floor_distance(at((rows, 2 * rows)), placement.rotation)
        unit = checked_default_unit(floor, integers=values.dtype.kind != "f")
    median = float(np.median(_sample(values, valid))) * unit.metres
    summary = DepthSummary(unit.name, median, int(np.count_nonzero(valid)) / valid.size)
    return distances * np.float32(unit.metres), summary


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
