"""How badly a wall at each distance would fit each column of the picture.

Lengths are in camera heights, so the floor is at z = -1. The ceiling is at z = `headroom`. A wall at distance d has
its foot where the picture's slope is -1 / d, and its top where the slope is headroom / d. Distances are kept as bins of
their logarithm, so a change of headroom only shifts the table for the tops.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.room.view import ROWS, SPARSE, YAWS, Role, row_of

STEP = 0.005
_NEAREST = 0.1
DISTANCES = _NEAREST * np.exp(STEP * np.arange(1200))

_HALF = ROWS // 2
_DEGREES_PER_ROW = 180 / ROWS
_ROWS_OF_DISTANCES = row_of(1 / DISTANCES)
_TOLERANCE_DEGREES = 1.1
# The part of a column's cost that is above _GROSS is a gross error. One that is due to loose things counts by _LOOSE.
_GROSS, _LOOSE = 0.7, 0.3
# A ceiling may be lower by this much in the logarithm of the headroom, at this cost for each column.
_DROP, _DROP_COST = 0.4, 1.2
_FITTINGS = 0.65
_EDGE_WEIGHT = 3.0
_DEPTH_WEIGHT = 9.0


class _Slab(NamedTuple):
    """The floor or the ceiling, and how strongly a pixel of each role denies that the slab reaches it."""

    role: Role
    firm: dict[Role, float]
    """The parts of a wall."""
    loose: dict[Role, float]
    """What may be part of a wall, or may stand in front of one."""
    most_loose: float
    """The most degrees of a column that loose things count for. Else a tall cupboard would be taken for a wall."""
    most_leak: float
    """The most that it costs if the slab is seen beyond a wall. The floor is, through every doorway."""


_CEILING = _Slab(
    Role.CEILING,
    firm={Role.WALL: 1, Role.DOOR: 1, Role.WINDOW: 1, Role.ON_WALL: 1},
    loose={Role.COLUMN: 0.03, Role.OBJECT: 0.1},
    most_loose=0.5,
    most_leak=math.inf,
)
_FLOOR = _Slab(
    Role.FLOOR,
    firm={Role.WALL: 1, Role.WINDOW: 1},
    loose={Role.DOOR: 0.8, Role.ON_WALL: 0.4},
    most_loose=math.inf,
    most_leak=1.15,
)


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
        """Both tables together, under a ceiling with this headroom."""
        top = self.top.take(np.arange(len(DISTANCES)) - round(math.log(headroom) / STEP), axis=1, mode="clip")
        # Over part of a room the ceiling may be lower, which makes a wall's top look farther away than the wall is.
        lowered = cv2.erode(top, np.ones((1, round(_DROP / STEP)), np.uint8), anchor=(0, 0))
        total: Floats = self.foot + np.minimum(top, lowered + _DROP_COST)
        return total


def gather(probabilities: Floats, grey: Bytes, distances: Floats | None) -> Evidence:
    """`distances` [ROWS, YAWS] are horizontal, and 0 where there is no depth."""
    edges = _horizontal_edges(grey)
    upper, lower = np.s_[..., :_HALF, :], np.s_[..., : _HALF - 1 : -1, :]
    top, top_seen = _boundary(probabilities[upper], edges[upper], _CEILING)
    foot, foot_seen = _boundary(probabilities[lower], edges[lower], _FLOOR)
    if distances is not None:
        support = _wall_points(probabilities, distances)
        foot -= _DEPTH_WEIGHT * support
        foot_seen |= support > 0.25
    return Evidence(foot, top, foot_seen, top_seen)


def _blend(probabilities: Floats, weights: dict[Role, float]) -> Floats:
    return np.asarray(sum(weight * probabilities[role] for role, weight in weights.items()))


def _degrees_before(probability: Floats) -> Floats:
    return np.asarray((probability.cumsum(axis=0) - probability / 2) * _DEGREES_PER_ROW)


def _boundary(probabilities: Floats, edges: Floats, slab: _Slab) -> tuple[Floats, Bools]:
    """The cost that the slab ends at each distance, and whether it is seen to. Rows run from a pole to the horizon."""
    own, firm, loose = probabilities[slab.role], _blend(probabilities, slab.firm), _blend(probabilities, slab.loose)
    firm_before, loose_before = _degrees_before(firm), _degrees_before(loose).clip(max=slab.most_loose)
    # What lies past a stretch of wall is probably in the next room.
    own_after = _degrees_before((own * (0.3 + 0.7 * np.exp(-firm_before / 5)))[::-1])[::-1]
    wrong = firm_before + loose_before + own_after
    rows, best = np.arange(_HALF), wrong.argmin(axis=0)[None]
    excess, firm_excess = (table - np.take_along_axis(table, best, 0) for table in (wrong, firm_before))
    # The logarithm keeps a few columns that are far out from outvoting many that agree.
    cost = np.log1p(excess / _TOLERANCE_DEGREES)
    # A gross error counts in full only if nothing, such as a doorway or an open door, could explain it.
    firmness = (firm_excess / (excess + 1e-6)).clip(_LOOSE, 1)
    too_far = cost - (1 - firmness) * np.maximum(cost - _GROSS, 0)
    cost = np.where(rows[:, None] < best, cost.clip(max=slab.most_leak), too_far)

    reach = 7
    own_near, wall_near = (cv2.blur(plane, (1, reach)) for plane in (own, firm + loose))
    meeting = own_near.take(rows - reach, axis=0, mode="clip") * wall_near.take(rows + reach, axis=0, mode="clip")
    cost -= _EDGE_WEIGHT * meeting * edges
    # A door or a window is set back into its wall, and a curtain hangs in front, so they place the wall less well.
    past = (best + np.arange(2, 3 * reach)[:, None]).clip(max=_HALF - 1)
    fittings = np.take_along_axis(probabilities[Role.DOOR : Role.ON_WALL + 1].sum(axis=0), past, 0).mean(axis=0)
    cost *= 1 - _FITTINGS * fittings
    return _by_distance(cost), (meeting > 0.3).T.take(np.rint(_ROWS_OF_DISTANCES).astype(np.intp), axis=1)


def _by_distance(table: Floats) -> Floats:
    """Interpolate [rows from the pole, YAWS] to [YAWS, DISTANCES]."""
    before, share = _ROWS_OF_DISTANCES.astype(np.intp), (_ROWS_OF_DISTANCES % 1).astype(np.float32)
    return np.asarray(cv2.transpose(table[before] + np.diff(table, axis=0)[before] * share[:, None]), np.float32)


def _horizontal_edges(grey: Bytes) -> Floats:
    """From 0 to 1. It rises quickly, because a white wall meets a white ceiling with very little contrast."""
    change = np.abs(cv2.Sobel(grey, cv2.CV_32F, 0, 1)[SPARSE]) / 4
    return np.asarray(change / (change + 8), np.float32)


def _wall_points(probabilities: Floats, distances: Floats) -> Floats:
    """From 0 to 1: how much wall the depth shows at each distance [YAWS, DISTANCES]."""
    weights = _blend(probabilities, {Role.WALL: 1, Role.DOOR: 0.1, Role.WINDOW: 0.1, Role.ON_WALL: 0.2})
    cells = np.arange(len(YAWS)) * len(DISTANCES) + bin_of(distances).clip(max=len(DISTANCES) - 1)
    counts = np.bincount(cells.ravel(), (weights * (distances > 0)).ravel(), len(YAWS) * len(DISTANCES))
    degrees = counts.astype(np.float32).reshape(len(YAWS), -1) * _DEGREES_PER_ROW
    nearby = cv2.GaussianBlur(degrees, (13, 1), 2)
    return np.asarray(nearby / (nearby + 2), np.float32)
