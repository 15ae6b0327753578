"""The surface that a depth map shows, estimated so that noise and depth edges add no area.

A pixel covers d² / cos(tilt) times its solid angle. Triangles between neighbours would count every bump of noise and
span every jump between objects. Here the tilt is a median of slopes, which outvotes both and keeps corners sharp.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry.gravity import levelling
from panoseg.geometry.sphere import rays, solid_angles
from panoseg.outputs.arrays import Bools, Floats, Integers

# Slopes are kept as angles in a byte, because OpenCV's wide median takes nothing else.
_LEVELS_PER_RADIAN = 127 / math.radians(87.5)
# A pixel this much nearer than one neighbour and farther than the other, past what its slope explains, is in mid-air.
_JUMP = 0.05


@dataclass(frozen=True)
class Surface:
    rays: Floats
    """[H, W, 3], turned so that z is up even if the camera was not level."""
    distance: Floats
    """[H, W] in metres, with speckles taken out."""
    area: Floats
    """[H, W] in square metres; 0 without depth."""
    flat: Bools
    """[H, W]: horizontal to within 25°."""
    solid: Bools
    """[H, W]: has depth, and is not a blend of two surfaces."""


def fit_surface(depth: Floats, ids: Integers) -> Surface:
    """Fit metres [H, W], 0 where missing. Pinholes are filled from within their own segment of `ids`."""
    height, width = depth.shape
    reach = max(1, height // 256)
    known = depth > 0
    source = _nearest_known(known)
    no_holes = cv2.morphologyEx(known.view(np.uint8), cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))
    covered = (no_holes > 0) & (ids.take(source) == ids)
    distance = _median(depth.take(source), 3)

    east, north = _slopes(1 / distance, reach)
    stretch = np.sqrt(1 + east**2 + north**2)
    area = distance**2 * stretch * solid_angles((height, width)).numpy() * covered

    ahead = rays((height, width)).numpy()
    to_east = np.stack([ahead[height // 2, :, 1], -ahead[height // 2, :, 0], np.zeros(width, np.float32)], axis=-1)
    normals = (ahead + east[..., None] * to_east + north[..., None] * np.cross(to_east, ahead)) * (covered / stretch)[
        ..., None
    ]
    level = levelling(torch.from_numpy(normals)).numpy()

    flat = np.abs(normals @ level[2]) > math.cos(math.radians(25))
    in_mid_air = _between_surfaces(np.log(distance), _JUMP + stretch * (math.pi / height))
    return Surface(ahead @ level.T, distance, area, flat, covered & ~in_mid_air)


def _slopes(nearness: Floats, reach: int) -> tuple[Floats, Floats]:
    """The tangents of the surface's tilt to the east and north. On a plane, 1 / distance is linear in the ray."""
    height, width = nearness.shape
    pixel = math.pi / height
    rows, columns = np.arange(height)[:, None], np.arange(width)
    radius = np.sin((rows + 0.5) * pixel)
    # Columns crowd together towards the poles, so more of them span the same arc.
    across = np.minimum(np.rint(reach / radius), width // 4).astype(np.intp)
    east = nearness[rows, (columns + across) % width] - nearness[rows, columns - across]
    east /= 2 * np.sin(across * pixel) * radius

    above, below = np.maximum(rows - reach, 0), np.minimum(rows + reach, height - 1)
    north = nearness[above[:, 0]] - nearness[below[:, 0]]
    north /= 2 * np.sin((below - above) * pixel / 2)

    tangents = np.tan(np.arange(-127, 128, dtype=np.float32) / _LEVELS_PER_RADIAN)
    levels = (np.arctan(change / nearness) * _LEVELS_PER_RADIAN + 127.5 for change in (east, north))
    east, north = (tangents[_median(level.clip(0, 254).astype(np.uint8), 6 * reach + 1)] for level in levels)
    return east, north


def _between_surfaces(log_distance: Floats, tolerance: Floats) -> Bools:
    found = np.zeros(log_distance.shape, np.bool_)
    for axis in (0, 1):
        before, after = log_distance - np.roll(log_distance, 1, axis), np.roll(log_distance, -1, axis) - log_distance
        found |= (before * after > 0) & (np.minimum(np.abs(before), np.abs(after)) > tolerance)
    return found


def _nearest_known(known: Bools) -> Integers:
    """For each pixel, the flat index of the nearest one with depth."""
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.flatnonzero(known)[np.asarray(nearest, np.int32) - 1]


def _median(image: NDArray[Any], window: int) -> NDArray[Any]:
    margin = window // 2
    wrapped = np.pad(image, [(0, 0), (margin, margin)], "wrap")
    return np.asarray(cv2.medianBlur(wrapped, window), image.dtype)[:, margin:-margin]
