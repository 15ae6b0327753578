"""The walls in sight and the height of the ceiling, each fitted with the help of the other."""

import math
from dataclasses import replace

import numpy as np

from panoseg.outputs.arrays import Floats, Integers
from panoseg.room.evidence import DISTANCES, STEP, Evidence, bin_of
from panoseg.room.tracing import COARSE, Wall, trace
from panoseg.room.view import YAWS

# The least step in a wall that is kept, in camera heights and as a share of its distance, and a sliver's columns.
_LEAST_STEP, _LEAST_STEP_SHARE, _NARROW = 0.09, 0.065, 5
# Where no wall's foot is in sight, the ceiling is taken to be about as far above the lens as it is in most photos.
_USUAL_HEADROOM, _HEADROOM_PRIOR = 0.85, 6.0
# The walls are traced again if the headroom changes by more than this share.
_RETRACE = 0.05


def find_walls(evidence: Evidence, heading: float, headroom: float | None) -> tuple[list[Wall], float]:
    """The walls from left to right, and the headroom, which is estimated unless it is given."""
    rough = headroom or _rough_headroom(evidence)
    cost = evidence.cost(rough)
    walls = trace(cost, heading)
    if headroom is None:
        headroom = _exact_headroom(evidence, walls, rough)
        cost = evidence.cost(headroom)
        if abs(math.log(headroom / rough)) > _RETRACE:
            walls = trace(cost, heading)
    return _placed(_without_small_steps(walls), cost), headroom


def _prior(headroom: Floats) -> Floats:
    return _HEADROOM_PRIOR * np.log(headroom / _USUAL_HEADROOM) ** 2


def _rough_headroom(evidence: Evidence) -> float:
    """The headroom under which the most columns' tops and feet agree, whatever the room's shape."""
    foot, top = (np.ascontiguousarray(table[::2, ::COARSE].T) for table in (evidence.foot, evidence.top))
    shifts, bins = np.arange(-80, 110, 2), np.arange(len(foot))
    costs = [2 * (foot + top.take(bins - shift, axis=0, mode="clip")).min(axis=0).sum() for shift in shifts]
    headrooms = np.exp(shifts * COARSE * STEP)
    return float(headrooms[np.argmin(costs + _prior(headrooms))])


def _exact_headroom(evidence: Evidence, walls: list[Wall], rough: float) -> float:
    """The headroom under which whole walls' tops and feet agree. Each wall may move to suit it."""
    moves = lifts = np.arange(-70, 71)
    reach, shift = np.arange(-140, 141), round(math.log(rough) / STEP)
    headrooms = np.exp((shift + lifts) * STEP)
    total = _prior(headrooms)
    for wall in walls:
        foot, top = _summed(evidence.foot, wall, moves), _summed(evidence.top, wall, reach - shift)
        total = total + (foot + top[moves - lifts[:, None] - reach[0]]).min(axis=1)
    return float(headrooms[total.argmin()])


def _summed(table: Floats, wall: Wall, moves: Integers) -> Floats:
    """The wall's cost after each move, in bins, away from the camera."""
    bins = (bin_of(wall.distance(YAWS[wall.columns]))[:, None] + moves).clip(0, len(DISTANCES) - 1)
    total: Floats = table.take(wall.columns[:, None] * len(DISTANCES) + bins).sum(axis=0)
    return total


def _without_small_steps(walls: list[Wall]) -> list[Wall]:
    """Two walls that are nearly in line are one. A cornice, a curtain or a slight tilt has set them apart."""
    for index in range(len(walls) if len(walls) > 4 else 0):
        turned = walls[index:] + walls[:index]
        for count in (2, 3):
            first, last = turned[0], turned[count - 1]
            least = max(_LEAST_STEP, _LEAST_STEP_SHARE * first.offset)
            in_line = math.cos(first.normal - last.normal) > 0.99 and abs(first.offset - last.offset) < least
            if in_line and (count == 2 or len(turned[1].columns) <= _NARROW):
                longer = max(first, last, key=lambda wall: len(wall.columns))
                columns = np.concatenate([wall.columns for wall in turned[:count]])
                return _without_small_steps([replace(longer, columns=columns), *turned[count:]])
    return walls


def _placed(walls: list[Wall], cost: Floats) -> list[Wall]:
    """Turn and move the walls a little, to where they fit best. Those that are square to each other turn together."""
    moves = np.arange(-14, 15)
    together, alone = np.radians(np.linspace(-1.2, 1.2, 9)), np.radians(np.arange(-8, 9))
    options = [[wall.turned(angle) for angle in (alone if wall.slanted else together)] for wall in walls]
    # A wall that nothing holds in place stays where it is.
    tables = [np.array([_summed(cost, wall, moves) for wall in turns]) + 0.002 * np.abs(moves) for turns in options]
    square = (table.min(axis=1) for wall, table in zip(walls, tables, strict=True) if not wall.slanted)
    common = int(np.argmin(sum(square, np.abs(together))))
    placed = []
    for turns, table in zip(options, tables, strict=True):
        turn = int(table.min(axis=1).argmin()) if turns[0].slanted else common
        placed.append(replace(turns[turn], offset=turns[turn].offset * math.exp(moves[table[turn].argmin()] * STEP)))
    return placed
