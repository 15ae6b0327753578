"""Quantities in metres: the area and the box of each segment, and the height of the ceiling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.outputs.arrays import Floats, Integers
from panoseg.outputs.regions import pixels_by_id
from panoseg.outputs.segments import FIRST_INSTANCE, Segments
from panoseg.outputs.surface import Surface

_MOST_POINTS = 20_000
_STRAY_SHARE = 0.005
_LEAST_SLAB_M2 = 0.25
_HEADINGS = np.exp(1j * np.radians(np.arange(0, 90, 0.5)))


class Box(NamedTuple):
    center: tuple[float, float, float]
    width: float
    height: float


@dataclass(frozen=True)
class Measurements:
    areas: Floats
    """By segment id."""
    boxes: dict[int, Box]
    """By segment id, for the instances that have depth."""
    ceiling_height: float | None


def measure(surface: Surface, segments: Segments, classes: Sequence[str]) -> Measurements:
    count = len(segments.classes)
    areas = np.bincount(segments.ids.ravel(), surface.area.ravel(), count)
    members = pixels_by_id(segments.ids * surface.solid, count)
    boxes = {index: _box(surface, members[index]) for index in range(FIRST_INSTANCE, count) if members[index].size}

    heights = surface.rays[..., 2] * surface.distance
    slabs = []
    for name, side in (("ceiling", heights > 0), ("floor", heights < 0)):
        named = np.isin(segments.classes, [label for label, other in enumerate(classes) if other.lower() == name])
        slab = named[segments.ids] & surface.flat & surface.solid & side
        if surface.area[slab].sum() >= _LEAST_SLAB_M2:
            slabs.append(_quantiles(heights[slab], surface.area[slab], [0.5])[0])
    return Measurements(areas, boxes, round(float(slabs[0] - slabs[1]), 3) if len(slabs) == 2 else None)


def _box(surface: Surface, pixels: Integers) -> Box:
    """The upright box round an instance, turned to fit its footprint."""
    if pixels.size > _MOST_POINTS:
        pixels = np.random.default_rng(0).choice(pixels, _MOST_POINTS, replace=False)
    pixels = pixels[_without_background(surface.distance.take(pixels))]
    x, y, z = surface.rays.reshape(-1, 3)[pixels].T * surface.distance.take(pixels)

    # The least perimeter, because the two faces that show of a cupboard have as little area round their diagonal.
    hull = cv2.convexHull(np.stack([x, y], axis=1))[:, 0]
    turned = (hull[:, 0] + 1j * hull[:, 1]) / _HEADINGS[:, None]
    heading = _HEADINGS[np.argmin(np.ptp(turned.real, axis=1) + np.ptp(turned.imag, axis=1))]

    footprint, weights = (x + 1j * y) / heading, surface.area.take(pixels)
    shares = [_STRAY_SHARE, 1 - _STRAY_SHARE]
    low, high = np.transpose([_quantiles(axis, weights, shares) for axis in (footprint.real, footprint.imag, z)])
    middle, sides = (low + high) / 2, (high - low) / (1 - 2 * _STRAY_SHARE)
    spot = complex(*middle[:2]) * heading
    right, ahead, up, width, height = np.round([spot.real, spot.imag, middle[2], sides[:2].max(), sides[2]], 3).tolist()
    return Box((right, ahead, up), width, height)


def _without_background(distances: Floats) -> Integers:
    """Where labels spill past an object's outline, a few pixels lie far behind it, beyond a gap. Index the rest."""
    order = np.argsort(distances)
    ranked = distances[order]
    layers = np.split(order, 1 + np.flatnonzero(ranked[1:] > 1.08 * ranked[:-1]))
    largest = max(map(len, layers))
    return np.concatenate([layer for layer in layers if len(layer) >= largest / 2])


def _quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")
