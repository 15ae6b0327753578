"""The surface that a depth map shows, estimated so that noise and depth edges add no area.

A pixel at distance d covers an area of d² / cos(tilt) times its solid angle, where the tilt is the angle between its
ray and the surface's normal. Triangles between neighbouring pixels would count every bump of noise, and would span
every jump between objects. So the tilt is taken from the median of the slopes round a pixel, which ignores both.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry.gravity import levelling
from panoseg.geometry.sphere import rays, rotation, solid_angles
from panoseg.inputs.placement import Crop
from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.refine.vote import resize_nearest

# Slopes are taken over several of these pixels, so a finer grid would only cost time.
_FINEST_GRID = (512, 1024)
_STEEPEST = math.radians(87.5)
# Slopes are kept as angles in a byte, because OpenCV's wide median takes nothing else.
_LEVELS_PER_RADIAN = 127 / _STEEPEST
# A pixel this much nearer than one neighbour and farther than the other, past what its slope explains, is in mid-air.
_JUMP = 0.05


@dataclass(frozen=True)
class Surface:
    level: Floats
    """The rotation [3, 3] that makes z point up, even if the camera was not level, and y at the image's centre."""
    ids: Integers
    """[H, W]: each pixel's segment, on the grid that was fitted."""
    rays: Floats
    """[H, W, 3]: each pixel's direction, turned by `level`."""
    distance: Floats
    """[H, W]: metres along the ray, with speckles taken out."""
    area: Floats
    """[H, W]: the square metres that each pixel covers, or 0 if it has no depth."""
    flat: Bools
    """[H, W]: whether the surface is horizontal to within 25°."""
    solid: Bools
    """[H, W]: whether the pixel has depth, and is not a blend of two surfaces."""


def centring(crop: Crop) -> Floats:
    """The rotation [3, 3] that makes y point at the centre of a photo which shows this part of the sphere."""
    left, _, right, _ = crop
    return rotation(yaw=180 * (left + right - 1)).numpy().T


def fit_surface(depth: Floats, ids: NDArray[np.uint16], crop: Crop) -> Surface | None:
    """Fit `depth`, which is in metres and 0 where missing. The segments in `ids` keep surfaces apart at their edges."""
    height, width = min(depth.shape, _FINEST_GRID)
    depth, ids = resize_nearest(depth, (height, width)), resize_nearest(ids, (height, width))
    reach = max(1, height // 256)
    known = depth > 0
    if not known.any():
        return None
    source = _nearest(known)
    no_pinholes = cv2.morphologyEx(known.view(np.uint8), cv2.MORPH_CLOSE, _square(reach)) > 0
    covered = no_pinholes & (ids.take(source) == ids)
    distance = _median(depth.take(source), 3)

    ahead = np.moveaxis(rays((height, width)).numpy(), -1, 0)
    normals = _normals(1 / distance, ahead, reach)
    # Where floor meets wall, the median mixes the two. There a pixel takes the normal from further inside its segment.
    inside = (cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, _square(3 * reach)) == 0) & covered
    if inside.any():
        source = _nearest(inside)
        normals = np.where(ids.take(source) == ids, normals.reshape(3, -1).take(source, axis=1), normals)
    stretch = 1 / np.maximum(np.sum(normals * ahead, axis=0), math.cos(_STEEPEST))

    level = centring(crop) @ levelling(torch.from_numpy(normals * covered).movedim(0, -1)).numpy()
    return Surface(
        level=level,
        ids=ids,
        rays=np.tensordot(ahead, level, axes=(0, 1)),
        distance=distance,
        area=distance**2 * stretch * solid_angles((height, width)).numpy() * covered,
        flat=np.abs(np.tensordot(level[2], normals, axes=1)) > math.cos(math.radians(25)),
        solid=covered & ~_between_surfaces(np.log(distance), _JUMP + stretch * (math.pi / height)),
    )


def _normals(nearness: Floats, ahead: Floats, reach: int) -> Floats:
    """Unit vectors [3, H, W] away from the camera, from 1 / distance and the rays [3, H, W]."""
    east, north = _slopes(nearness, reach)
    x, y, z = ahead
    radius = np.hypot(x, y)
    normals: Floats = np.stack(
        [x + (east * y - north * z * x) / radius, y - (east * x + north * z * y) / radius, z + north * radius]
    )
    normals /= np.sqrt(1 + east**2 + north**2)
    return normals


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


def _nearest(wanted: Bools) -> Integers:
    """For each pixel, the flat index of the nearest wanted one."""
    gaps = (~wanted).view(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(gaps, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    indices: Integers = np.flatnonzero(wanted)[np.asarray(nearest, np.int32) - 1]
    return indices


def _square(reach: int) -> Bytes:
    return np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)


def _median(image: NDArray[Any], window: int) -> NDArray[Any]:
    margin = window // 2
    wrapped = np.pad(image, [(0, 0), (margin, margin)], "wrap")
    return np.asarray(cv2.medianBlur(wrapped, window), image.dtype)[:, margin:-margin]
