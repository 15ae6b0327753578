"""Finding the floor in a map of distances whose unit is not known."""

import math

import numpy as np
import torch
from torch import Tensor

from panoseg.geometry.gravity import levelling
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.sphere import points, solid_angles, turn
from panoseg.inputs.placement import WHOLE_SPHERE
from panoseg.inputs.resample import nearest_on_sphere
from panoseg.inputs.source import Array

# A coarse grid fits each normal over enough floor to average out noise. A fine one finds the strip around a bed.
_COARSE_ROWS = 96
FINE_ROWS = 256
_FLAT = math.cos(math.radians(12))
# Points within this share of a height are one surface.
_THICKNESS = 0.04
# More than the cap of a sphere that passes as flat, so that a constant map has no floor.
_LEAST_STERADIANS = 0.15
_LEAST_SHARE_OF_LARGEST = 0.05
_TELLING_STERADIANS = 0.8
# What is only seen straight down may be the bottom of a hatch or a stairwell, so it counts for less.
_NADIR = math.cos(math.radians(30))
_NADIR_WEIGHT = 0.1


def floor_distance(distances: Array, pose: Tensor) -> float | None:
    """How far below the camera the lowest large horizontal surface is, in the map's own unit; None without one.

    `distances` covers the sphere of a camera with this pose. Any tilt that the pose leaves out is measured.
    """
    found = (_lowest_surface(distances, rows, pose, _LEAST_STERADIANS) for rows in (_COARSE_ROWS, FINE_ROWS))
    return max(filter(None, found), default=None)


def traces_a_floor(brightness: Array) -> bool:
    """Whether a grey picture, read as distances, holds a larger horizontal plane than a photo's can by chance."""
    return _lowest_surface(brightness, _COARSE_ROWS, torch.eye(3), _TELLING_STERADIANS) is not None


def _lowest_surface(distances: Array, rows: int, pose: Tensor, least_steradians: float) -> float | None:
    rows = min(rows, len(distances))
    grid = (rows, 2 * rows)
    sampled = nearest_on_sphere(distances, WHOLE_SPHERE, grid, outside=0).astype(np.float32)
    if not sampled.any():
        return None
    scale = float(np.median(sampled[sampled > 0]))
    depth = torch.from_numpy(sampled) / scale
    normals = normals_from_depth(depth)
    rotation = levelling(turn(normals, pose)) @ pose
    below = -turn(points(depth), rotation)[..., 2]
    flat = (-turn(normals, rotation)[..., 2] > _FLAT) & (below > 0)
    if not flat.any():
        return None

    heights, order = below[flat].sort()
    steradians = solid_angles(grid).expand(grid)[flat][order]
    at_nadir = heights > _NADIR * depth[flat][order]
    weight = _around_each(heights, torch.where(at_nadir, _NADIR_WEIGHT * steradians, steradians))
    large = (_around_each(heights, steradians) >= least_steradians) & (weight >= _LEAST_SHARE_OF_LARGEST * weight.max())
    if not large.any():
        return None
    # The lowest large height lies on the surface's lower fringe: its middle is where the most points are.
    lowest = heights > heights[large][-1] * (1 - 2 * _THICKNESS)
    middle = heights[(weight * (large & lowest)).argmax()]
    return scale * float(heights[(heights / middle - 1).abs() <= _THICKNESS].median())


def _around_each(heights: Tensor, amounts: Tensor) -> Tensor:
    """For each of the sorted heights, the sum of the amounts on its surface."""
    running = torch.cat([amounts.new_zeros(1), amounts.cumsum(0)])
    first, last = (torch.searchsorted(heights, heights * (1 + side * _THICKNESS)) for side in (-1, 1))
    return running[last] - running[first]
