"""The walls in sight and the height of the ceiling, each fitted with the help of the other."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from panoseg.outputs.arrays import Floats, Integers, Points
from panoseg.room.evidence import DISTANCES, STEP, Evidence, bin_of
from panoseg.room.tracing import COARSE, Wall, trace
from panoseg.room.view import YAWS, towards

# The least step in a wall that is kept, in camera heights and as a share of its distance, and a sliver's columns.
_LEAST_STEP, _LEAST_STEP_SHARE, _NARROW = 0.09, 0.065, 5
# Where no wall's foot is in sight, the ceiling is taken to be about as far above the lens as it is in most photos.
_USUAL_HEADROOM, _HEADROOM_PRIOR = 0.85, 6.0
# The walls are traced again if the headroom changes by more than this share.
_RETRACE = 0.05
# In camera heights.
_WIDEST_DOOR, _WIDEST_PILLAR = 0.8, 0.55
_MOST_PIECES, _LEAST_SLANT = 4, math.radians(5)
# Fits whose costs differ by less than this cannot be told apart.
_AS_GOOD = 2.0
# Furniture mostly stands against the walls, so of the rooms that could be behind it, the smaller are likelier.
_SNUG = 20.0


class Fit(NamedTuple):
    walls: list[Wall]
    """From left to right."""
    headroom: float
    """From the lens up to the ceiling, in camera heights."""
    doubt: float
    """The share by which the headroom could be more or less, and fit the picture about as well."""


def find_walls(evidence: Evidence, heading: float, headroom: float | None) -> Fit:
    """The headroom is estimated unless it is given."""
    doubt = 0.0
    rough = headroom or _rough_headroom(evidence)
    cost = evidence.cost(rough)
    walls = trace(cost, heading)
    if headroom is None:
        headroom, doubt = _exact_headroom(evidence, walls, rough)
        cost = evidence.cost(headroom)
        if abs(math.log(headroom / rough)) > _RETRACE:
            walls = trace(cost, heading)
    walls = _without_pillars(_without_next_rooms(_straightened(walls, cost, heading)))
    walls = _placed(_without_small_steps(walls), cost)
    # Placing the walls may have brought two more into line.
    return Fit(_without_small_steps(walls), headroom, doubt)


def _prior(headroom: Floats) -> Floats:
    return np.asarray(_HEADROOM_PRIOR * np.log(headroom / _USUAL_HEADROOM) ** 2)


def _rough_headroom(evidence: Evidence) -> float:
    """The headroom under which the most columns' tops and feet agree, whatever the room's shape."""
    foot, top = (np.ascontiguousarray(table[::2, ::COARSE].T) for table in (evidence.foot, evidence.top))
    shifts = np.arange(-80, 110, 2)
    top = np.pad(top, [(int(shifts[-1]), -int(shifts[0])), (0, 0)], "edge")
    costs = [2 * (foot + top[start : start + len(foot)]).min(axis=0).sum() for start in shifts[-1] - shifts]
    headrooms = np.exp(shifts * COARSE * STEP)
    return float(headrooms[np.argmin(costs + _prior(headrooms))])


def _exact_headroom(evidence: Evidence, walls: list[Wall], rough: float) -> tuple[float, float]:
    """The headroom under which whole walls' tops and feet agree, and its doubt. Each wall may move to suit it."""
    moves = lifts = np.arange(-70, 71)
    reach, shift = np.arange(-140, 141), round(math.log(rough) / STEP)
    headrooms = np.exp((shift + lifts) * STEP)
    total = np.zeros(len(lifts))
    for wall in walls:
        foot, top = _summed(evidence.foot, wall, moves), _summed(evidence.top, wall, reach - shift)
        total += (foot + top[moves - lifts[:, None] - reach[0]]).min(axis=1)
    doubt = np.ptp(lifts[total < total.min() + _AS_GOOD]) * STEP / 2
    # Where many headrooms fit about as well, their weighted mean is a safer guess than the best of them.
    total += _prior(headrooms) + _SNUG * np.log(headrooms)
    return float(np.average(headrooms, weights=np.exp((total.min() - total) / _AS_GOOD))), float(doubt)


def _summed(table: Floats, wall: Wall, moves: Integers) -> Floats:
    """The wall's cost after each move, in bins, away from the camera."""
    bins = (bin_of(wall.distance(YAWS[wall.columns]))[:, None] + moves).clip(0, len(DISTANCES) - 1)
    total: Floats = table.take(wall.columns[:, None] * len(DISTANCES) + bins).sum(axis=0)
    return total


def _straightened(walls: list[Wall], cost: Floats, heading: float) -> list[Wall]:
    """A slanted wall between two of the search's directions is traced in pieces. Join them where that costs less."""

    def total(wall: Wall) -> float:
        return wall.price + float(_summed(cost, wall, np.arange(-2, 3)).min())

    totals = [total(wall) for wall in walls]
    points = [towards(YAWS[wall.columns]) * wall.distance(YAWS[wall.columns]) for wall in walls]
    best, saving = walls, 0.0
    for index, count in product(range(len(walls)), range(2, min(len(walls) - 2, _MOST_PIECES) + 1)):
        turned = walls[index:] + walls[:index]
        whole = _through(turned[:count], (points[index:] + points)[:count])
        if whole and abs(math.remainder(whole.normal - heading, math.pi / 2)) > _LEAST_SLANT:
            saved = sum((totals[index:] + totals)[:count]) - total(whole)
            if saved > saving:
                best, saving = [whole, *turned[count:]], saved
    return _straightened(best, cost, heading) if saving else walls


def _through(pieces: list[Wall], points: list[Points]) -> Wall | None:
    """The slanted wall through the pieces' points, if they lie near one line."""
    columns = np.concatenate([piece.columns for piece in pieces])
    if len(columns) >= len(YAWS) / 2:
        return None
    xy = np.concatenate(points).view(float).reshape(-1, 2)
    x, y = line = np.linalg.solve(xy.T @ xy, xy.sum(axis=0))
    if np.abs(xy @ line - 1).mean() > 0.04 or (xy @ line).min() < 0.5:
        return None
    return Wall(math.atan2(x, y), 1 / math.hypot(x, y), columns, slanted=True)


def _without_next_rooms(walls: list[Wall]) -> list[Wall]:
    """What is seen through a gap no wider than a door, and spreads out behind both its sides, is another room."""
    ends = [wall.ends() for wall in walls]
    for index, count in product(range(len(walls)), range(1, len(walls) - 3)):
        turned, spans = walls[index:] + walls[:index], ends[index:] + ends[:index]
        left, right = spans[0][1], spans[count + 1][0]
        behind = min(abs(spans[1][0]) - abs(left), abs(spans[count][1]) - abs(right))
        columns = np.concatenate([wall.columns for wall in turned[1 : count + 1]])
        if behind > _LEAST_STEP * 2 and abs(right - left) < _WIDEST_DOOR and len(columns) < len(YAWS) / 4:
            before, after = turned[0], turned[count + 1]
            # The gap belongs to the wall whose line passes nearer to the gap's other side.
            if _miss(before, right) < _miss(after, left):
                before = replace(before, columns=np.concatenate([before.columns, columns]))
            else:
                after = replace(after, columns=np.concatenate([columns, after.columns]))
            if min(_miss(before, right), _miss(after, left)) < _WIDEST_DOOR / 3:
                return _without_next_rooms([before, after, *turned[count + 2 :]])
    return walls


def _miss(wall: Wall, point: complex) -> float:
    """How far along its ray a point is from the wall's line."""
    return abs(float(wall.distance(np.arctan2([point.real], [point.imag])[0])) - abs(point))


def _without_pillars(walls: list[Wall]) -> list[Wall]:
    """A pillar is often labelled as wall. It is narrow, and the walls on both its sides meet behind it."""
    for index, count in product(range(len(walls)), range(1, min(len(walls) - 3, _MOST_PIECES))):
        before, *rest = walls[index:] + walls[:index]
        pillar, after = rest[:count], rest[count]
        if abs(pillar[0].ends()[0] - pillar[-1].ends()[1]) > _WIDEST_PILLAR:
            continue
        columns = np.concatenate([wall.columns for wall in pillar])
        left, right = before.distance(YAWS[columns]), after.distance(YAWS[columns])
        in_front = np.concatenate([wall.distance(YAWS[wall.columns]) for wall in pillar]) < np.minimum(left, right)
        in_corner = max(left[0] / right[0], right[-1] / left[-1]) < 1 + _LEAST_STEP_SHARE
        if in_front.mean() > 0.7 and (in_corner or _in_line(before, after)):
            corner = np.count_nonzero(left < right)
            before = replace(before, columns=np.concatenate([before.columns, columns[:corner]]))
            after = replace(after, columns=np.concatenate([columns[corner:], after.columns]))
            return _without_pillars([before, after, *rest[count + 1 :]])
    return walls


def _in_line(first: Wall, last: Wall) -> bool:
    least = max(_LEAST_STEP, _LEAST_STEP_SHARE * first.offset)
    return math.cos(first.normal - last.normal) > 0.99 and abs(first.offset - last.offset) < least


def _without_small_steps(walls: list[Wall]) -> list[Wall]:
    """Two walls that are nearly in line are one. A cornice, a curtain or a slight tilt has set them apart."""
    for index in range(len(walls) if len(walls) > 4 else 0):
        turned = walls[index:] + walls[:index]
        for count in (2, 3):
            first, last = turned[0], turned[count - 1]
            if _in_line(first, last) and (count == 2 or len(turned[1].columns) <= _NARROW):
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
