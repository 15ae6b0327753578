"""How badly a wall at each distance would fit each column of the picture.

Lengths are in camera heights, so the floor is at z = -1. The ceiling is at z = `headroom`. A wall at distance d has
its foot where the picture's slope is -1 / d, and its top where the slope is headroom / d. Distances are kept as bins of
their logarithm, so a change of headroom only shifts the table for the tops.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.room.view import ROWS, SPARSE, YAWS, Role, row_of

STEP = 0.005
_NEAREST = 0.1
DISTANCES = _NEAREST * np.exp(STEP * np.arange(1200))

_HALF = ROWS // 2
_DEGREES_PER_ROW = 180 / ROWS
# How strongly a pixel of each role denies that it is above a wall's top, or below a wall's foot.
_NOT_CEILING = {Role.WALL: 1, Role.DOOR: 1, Role.WINDOW: 1, Role.ON_WALL: 1, Role.COLUMN: 0.3, Role.OBJECT: 0.1}
_NOT_FLOOR = {Role.WALL: 1, Role.DOOR: 0.6, Role.WINDOW: 1, Role.ON_WALL: 0.6, Role.COLUMN: 0.3, Role.OBJECT: 0.01}
# Floor beyond a wall counts for less than wall in front of it, because the floor runs on through every doorway.
_LEAK = 0.5
_EDGE_WEIGHT = 1.0
_DEPTH_WEIGHT = 3.0


def bin_of(distance: Floats) -> Integers:
    return np.rint(np.log(np.maximum(distance, _NEAREST) / _NEAREST) / STEP).astype(np.intp)


@dataclass(frozen=True)
class Evidence:
    foot: Floats
    """[YAWS, DISTANCES]: the cost of a wall at that distance, by the lower half of the picture and by depth."""
    top: Floats
    """The same by the upper half, if the headroom is 1."""
    foot_seen: Bools
    """[YAWS, DISTANCES]: whether the picture shows a wall that ends there."""
    top_seen: Bools

    def cost(self, headroom: float) -> Floats:
        return self.foot + shifted(self.top, headroom)


def shifted(top: Floats, headroom: float) -> Floats:
    """A table for the tops, as it is under a ceiling with this headroom."""
    return top.take(np.arange(len(DISTANCES)) - round(math.log(headroom) / STEP), axis=1, mode="clip")


def gather(probabilities: Floats, photo: Bytes, distances: Floats | None) -> Evidence:
    """`distances` [ROWS, YAWS] are horizontal, and 0 where there is no depth."""
    edges = _horizontal_edges(photo)
    upper, lower = probabilities[:, :_HALF], probabilities[:, : _HALF - 1 : -1]
    top, top_seen = _boundary(upper[Role.CEILING], _blend(upper, _NOT_CEILING), edges[:_HALF], leak=1)
    foot, foot_seen = _boundary(lower[Role.FLOOR], _blend(lower, _NOT_FLOOR), edges[: _HALF - 1 : -1], leak=_LEAK)
    if distances is not None:
        support = _wall_points(probabilities, distances)
        foot -= _DEPTH_WEIGHT * support
        foot_seen |= support > 0.25
    return Evidence(foot, top, foot_seen, top_seen)


def _blend(probabilities: Floats, weights: dict[Role, float]) -> Floats:
    return np.sum([weight * probabilities[role] for role, weight in weights.items()], axis=0)


def _boundary(slab: Floats, wall: Floats, edges: Floats, leak: float) -> tuple[Floats, Bools]:
    """The cost that the floor or ceiling, `slab`, ends at each distance. Rows run from the pole to the horizon."""
    wall_before = (wall.cumsum(axis=0) - wall / 2) * _DEGREES_PER_ROW
    # What lies past a stretch of wall is probably in the next room.
    ours = slab * (0.3 + 0.7 * np.exp(-wall_before / 5))
    slab_after = (ours[::-1].cumsum(axis=0)[::-1] - ours / 2) * _DEGREES_PER_ROW
    wrong = wall_before + slab_after
    too_near = np.arange(_HALF)[:, None] < wrong.argmin(axis=0)
    # The logarithm keeps a few columns that are far out from outvoting many that agree.
    cost = np.log1p((wrong - wrong.min(axis=0)) / 0.7) * np.where(too_near, np.float32(leak), np.float32(1))

    reach = 7
    slab_near, wall_near = (cv2.blur(plane, (1, reach)) for plane in (slab, wall))
    rows = np.arange(_HALF)
    meeting = slab_near.take(rows - reach, axis=0, mode="clip") * wall_near.take(rows + reach, axis=0, mode="clip")
    cost -= _EDGE_WEIGHT * meeting * edges
    return _by_distance(cost), _by_distance(meeting) > 0.3


def _by_distance(table: Floats) -> Floats:
    """Interpolate [rows from the pole, YAWS] to [YAWS, DISTANCES]."""
    row = row_of(1 / DISTANCES)
    before, share = row.astype(np.intp), (row % 1).astype(np.float32)[:, None]
    return np.ascontiguousarray((table[before] * (1 - share) + table[before + 1] * share).T)


def _horizontal_edges(grey: Bytes) -> Floats:
    """From 0 to 1. It rises quickly, because a white wall meets a white ceiling with very little contrast."""
    change = np.abs(cv2.Sobel(grey, cv2.CV_32F, 0, 1)[SPARSE]) / 4
    strength: Floats = change / (change + 8)
    return strength


def _wall_points(probabilities: Floats, distances: Floats) -> Floats:
    """From 0 to 1: how much wall the depth shows at each distance [YAWS, DISTANCES]."""
    weights = _blend(probabilities, {Role.WALL: 1, Role.DOOR: 0.1, Role.WINDOW: 0.1, Role.ON_WALL: 0.2})
    cells = np.arange(len(YAWS)) * len(DISTANCES) + bin_of(distances).clip(max=len(DISTANCES) - 1)
    counts = np.bincount(cells.ravel(), (weights * (distances > 0)).ravel(), len(YAWS) * len(DISTANCES))
    degrees = counts.astype(np.float32).reshape(len(YAWS), -1) * _DEGREES_PER_ROW
    nearby = cv2.GaussianBlur(degrees, (13, 1), 2)
    support: Floats = nearby / (nearby + 2)
    return support
