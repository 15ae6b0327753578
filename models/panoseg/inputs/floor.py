"""Finding the floor and the ceiling in a map of distances whose unit is not known."""

import math
from typing import NamedTuple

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
_FINE_ROWS = 256
_QUICK_ROWS = 48
_FLAT = math.cos(math.radians(12))
# Points within this share of a height are one surface.
_THICKNESS = 0.04
# More than the cap of a sphere that passes as flat, so that a constant map has no floor.
_LEAST_STERADIANS = 0.15
_LEAST_SHARE_OF_LARGEST = 0.05
_TELLING_STERADIANS = 0.8
# What is only seen straight down or up may be the end of a hatch or a stairwell, so it counts for less.
_POLE = math.cos(math.radians(30))
_POLE_WEIGHT = 0.1


class Levels(NamedTuple):
    """In the map's own unit, and None for one that is not in sight."""

    floor: float | None
    """How far below the camera the lowest large horizontal surface is."""
    ceiling: float | None
    """How far above it the highest one is."""


def find_levels(distances: Array, pose: Tensor, thorough: bool = True) -> Levels:
    """`distances` covers the sphere of a camera with this pose. Any tilt that the pose leaves out is measured.

    Unless it is `thorough`, the search is several times quicker, and may take a large bed for the floor.
    """
    grids = (_COARSE_ROWS, _FINE_ROWS) if thorough else (_QUICK_ROWS,)
    floors, ceilings = zip(*(_levels(distances, rows, pose, _LEAST_STERADIANS) for rows in grids), strict=True)
    return Levels(max(filter(None, floors), default=None), max(filter(None, ceilings), default=None))


def traces_a_floor(brightness: Array) -> bool:
    """Whether a grey picture, read as distances, holds a larger horizontal plane than a photo's can by chance."""
    return _levels(brightness, _COARSE_ROWS, torch.eye(3), _TELLING_STERADIANS).floor is not None


def _levels(distances: Array, rows: int, pose: Tensor, least_steradians: float) -> Levels:
    grid = (min(rows, len(distances)), 2 * min(rows, len(distances)))
    sampled = nearest_on_sphere(distances, WHOLE_SPHERE, grid, outside=0).astype(np.float32)
    if not sampled.any():
        return Levels(None, None)
    scale = float(np.median(sampled[sampled > 0]))
    depth = torch.from_numpy(sampled) / scale
    normals = normals_from_depth(depth)
    rotation = levelling(turn(normals, pose)) @ pose
    height, upward = turn(points(depth), rotation)[..., 2], turn(normals, rotation)[..., 2]
    floor = _farthest_surface(-height, -upward > _FLAT, depth, least_steradians)
    # The ceiling only breaks ties between units, which the coarse grid is enough for.
    ceiling = _farthest_surface(height, upward > _FLAT, depth, least_steradians) if rows < _FINE_ROWS else None
    return Levels(floor and scale * floor, ceiling and scale * ceiling)


def _farthest_surface(offsets: Tensor, flat: Tensor, depth: Tensor, least_steradians: float) -> float | None:
    """The largest of the vertical offsets from the camera at which a large surface lies. All three are [H, W]."""
    flat = flat & (offsets > 0)
    if not flat.any():
        return None
    heights, order = offsets[flat].sort()
    steradians = solid_angles((len(depth), depth.shape[1])).expand_as(depth)[flat][order]
    at_pole = heights > _POLE * depth[flat][order]
    weight = _around_each(heights, torch.where(at_pole, _POLE_WEIGHT * steradians, steradians))
    large = (_around_each(heights, steradians) >= least_steradians) & (weight >= _LEAST_SHARE_OF_LARGEST * weight.max())
    if not large.any():
        return None
    # The farthest large height lies on the surface's fringe: its middle is where the most points are.
    farthest = heights > heights[large][-1] * (1 - 2 * _THICKNESS)
    middle = heights[(weight * (large & farthest)).argmax()]
    return float(heights[(heights / middle - 1).abs() <= _THICKNESS].median())


def _around_each(heights: Tensor, amounts: Tensor) -> Tensor:
    """For each of the sorted heights, the sum of the amounts on its surface."""
    running = torch.cat([amounts.new_zeros(1), amounts.cumsum(0)])
    first, last = (torch.searchsorted(heights, heights * (1 + side * _THICKNESS)) for side in (-1, 1))
    return running[last] - running[first]
