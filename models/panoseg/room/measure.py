"""Quantities in metres: the area and the box of each segment, and the height of the ceiling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.outputs.regions import pixels_by_id
from panoseg.outputs.segments import FIRST_INSTANCE
from panoseg.room.surface import Surface

_MOST_POINTS = 20_000
_STRAY_SHARE = 0.005
_LEAST_SLAB_M2 = 0.25
_FLOOR_MARGIN_M = 0.03
_HEADINGS = np.exp(1j * np.radians(np.arange(0, 90, 0.5)))


class Box(NamedTuple):
    center: tuple[float, float, float]
    width: float
    height: float


@dataclass(frozen=True)
class Measurements:
    areas: Floats
    """The visible square metres of each segment, by its id."""
    boxes: dict[int, Box]
    """The box of each instance that has depth, by its segment id."""
    ceiling_height: float | None
    camera_height: float | None
    """The lens's height above the floor. Like the ceiling's, it is None if too little of the surface is in sight."""


def measure(surface: Surface, label_of: Bytes, classes: Sequence[str]) -> Measurements:
    count = len(label_of)
    heights = surface.rays[..., 2] * surface.distance

    def slab_height(name: str, side: Bools) -> float | None:
        named = np.isin(label_of, [label for label, other in enumerate(classes) if other.lower() == name])
        slab = named[surface.ids] & surface.flat & surface.solid & side
        area = surface.area[slab]
        return float(_quantiles(heights[slab], area, [0.5])[0]) if area.sum() >= _LEAST_SLAB_M2 else None

    ceiling, floor = slab_height("ceiling", heights > 0), slab_height("floor", heights < 0)
    on_floor = heights < (-np.inf if floor is None else floor + _FLOOR_MARGIN_M)
    members = pixels_by_id(surface.ids * surface.solid, count)
    return Measurements(
        areas=np.bincount(surface.ids.ravel(), surface.area.ravel(), count).astype(np.float64),
        boxes={i: _box(surface, members[i], on_floor) for i in range(FIRST_INSTANCE, count) if members[i].size},
        ceiling_height=None if ceiling is None or floor is None else round(ceiling - floor, 3),
        camera_height=None if floor is None else -floor,
    )


def _box(surface: Surface, pixels: Integers, on_floor: Bools) -> Box:
    """The upright box round an instance, turned to fit its footprint."""
    if pixels.size > _MOST_POINTS:
        pixels = np.random.default_rng(0).choice(pixels, _MOST_POINTS, replace=False)
    # Labels spill onto the floor between a chair's legs. That tells where the chair ends, but not how wide it is.
    feet = on_floor.take(pixels)
    feet &= feet.mean() < 0.5
    body = pixels[~feet]
    body = body[_without_background(surface.distance.take(body))]
    x, y, z = surface.rays.reshape(-1, 3)[body].T * surface.distance.take(body)

    # The box with the least perimeter is taken. Only two faces of a cupboard show, and the box with the least area
    # might lie along their diagonal.
    hull = cv2.convexHull(np.stack([x, y], axis=1))[:, 0]
    turned = (hull[:, 0] + 1j * hull[:, 1]) / _HEADINGS[:, None]
    heading = _HEADINGS[np.argmin(np.ptp(turned.real, axis=1) + np.ptp(turned.imag, axis=1))]

    footprint, weights = (x + 1j * y) / heading, surface.area.take(body)
    shares = [_STRAY_SHARE, 1 - _STRAY_SHARE]
    low, high = np.transpose([_quantiles(axis, weights, shares) for axis in (footprint.real, footprint.imag, z)])
    if feet.mean() > _STRAY_SHARE:
        low[2] = np.median(surface.rays.reshape(-1, 3)[pixels[feet], 2] * surface.distance.take(pixels[feet]))
    middle, sides = (low + high) / 2, (high - low) / (1 - 2 * _STRAY_SHARE)
    spot = complex(*middle[:2]) * heading
    right, ahead, up, width, height = np.round([spot.real, spot.imag, middle[2], sides[:2].max(), sides[2]], 3).tolist()
    return Box((right, ahead, up), width, height)


def _without_background(distances: Floats) -> Integers:
    """The indices of the object's own pixels. Where its label spills, a few others lie far behind it, past a gap."""
    order = np.argsort(distances)
    ranked = distances[order]
    layers = np.split(order, 1 + np.flatnonzero(ranked[1:] > 1.08 * ranked[:-1]))
    largest = max(map(len, layers))
    return np.concatenate([layer for layer in layers if len(layer) >= largest / 2])


def _quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")
