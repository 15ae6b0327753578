"""The walls in sight: the few straight lines that explain the evidence best, going once round the camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from panoseg.outputs.arrays import Floats, Integers
from panoseg.room.evidence import DISTANCES, STEP, Evidence, bin_of
from panoseg.room.view import YAWS

# The search takes this many bins of distance as one, which is 2%, and tries a wall direction every 15°.
_COARSE = 4
_DIRECTIONS = 12
# Costs, in the evidence's units. A corner joins two walls. At a jump, a near wall ends and shows a far one behind it.
_CORNER, _JUMP, _JUMP_PER_BIN = 7.0, 14.0, 0.08
_SLANT, _SLANT_PER_COLUMN = 14.0, 0.3
_EDGE_ON = 0.06
# Where no wall's foot is in sight, the ceiling is taken to be about as far above the lens as it is in most photos.
_USUAL_HEADROOM, _HEADROOM_PRIOR = 0.85, 6.0


@dataclass(frozen=True)
class Wall:
    normal: float
    """The yaw of the wall's nearest point, in radians."""
    offset: float
    """The distance to that point."""
    columns: Integers
    """The indices into YAWS that show this wall, from left to right."""
    slanted: bool

    def distance(self, yaw: Floats) -> Floats:
        return self.offset / np.maximum(np.cos(yaw - self.normal), _EDGE_ON / 2)


def find_walls(evidence: Evidence, heading: float, headroom: float | None) -> tuple[list[Wall], float]:
    """The walls from left to right, and the headroom, which is estimated unless it is given."""
    start = headroom or _rough_headroom(evidence)
    walls = _trace(evidence.cost(start), heading)
    return _adjust(walls, evidence, start, free=headroom is None)


def _prior(headroom: Floats) -> Floats:
    return _HEADROOM_PRIOR * np.log(headroom / _USUAL_HEADROOM) ** 2


def _rough_headroom(evidence: Evidence) -> float:
    """The headroom under which the most columns' tops and feet agree, whatever the room's shape."""
    foot, top = (np.ascontiguousarray(table[::2, ::_COARSE].T) for table in (evidence.foot, evidence.top))
    shifts, bins = np.arange(-80, 110, 2), np.arange(len(foot))
    costs = [2 * (foot + top.take(bins - shift, axis=0, mode="clip")).min(axis=0).sum() for shift in shifts]
    headrooms = np.exp(shifts * _COARSE * STEP)
    return float(headrooms[np.argmin(costs + _prior(headrooms))])


def _trace(cost: Floats, heading: float) -> list[Wall]:
    """The cheapest path through the columns, by the Viterbi algorithm. A state is a wall's direction and distance."""
    cost = np.minimum.reduce([cost[:, start::_COARSE] for start in range(_COARSE)])
    count, bins = cost.shape
    normals = heading + np.arange(_DIRECTIONS) * math.pi / _DIRECTIONS
    slanted = np.arange(_DIRECTIONS) % (_DIRECTIONS // 2) > 0
    facing = np.cos(YAWS[:, None] - normals)
    # Along one wall, the distance moves by `drift` bins from each column to the next.
    rise = np.rint(-np.log(np.abs(facing).clip(_EDGE_ON)) / (_COARSE * STEP)).astype(np.intp)
    drift = rise - np.roll(rise, 1, axis=0)
    margin = int(np.abs(drift).max())
    toll = np.where(np.abs(facing) < _EDGE_ON, 1e3, _SLANT_PER_COLUMN * slanted).astype(np.float32)[..., None]
    entry = (_SLANT * slanted).astype(np.float32)[:, None]
    ramp = _JUMP_PER_BIN * np.arange(bins, dtype=np.float32)

    # The path has no beginning, so it is followed for half a turn more, and cut where it meets itself.
    steps = count + count // 2
    totals = np.full((steps + 1, _DIRECTIONS, bins + 2 * margin), np.inf, np.float32)
    inner = totals[..., margin:-margin]
    windows = np.lib.stride_tricks.sliding_window_view(totals, bins, axis=2)
    inner[0], directions = entry, np.arange(_DIRECTIONS)
    for step in range(steps):
        column = step % count
        best = inner[step].min(axis=0)
        nearer = np.minimum.accumulate(best - ramp) + ramp
        farther = np.minimum.accumulate((best + ramp)[::-1])[::-1] - ramp
        change = np.minimum(best + _CORNER, np.minimum(nearer, farther) + _JUMP)
        stay = windows[step, directions, margin - drift[column]]
        inner[step + 1] = np.minimum(stay, change + entry) + toll[column] + cost[column]

    path = np.empty((steps, 2), np.intp)
    direction, distance = map(int, np.unravel_index(inner[-1].argmin(), inner[-1].shape))
    for step in reversed(range(steps)):
        column = step % count
        path[step] = direction, distance - rise[column, direction]
        change = inner[step].min(axis=0) + np.abs(ramp - ramp[distance]) + _JUMP
        change[distance] += _CORNER - _JUMP
        before = distance - int(drift[column, direction])
        if totals[step, direction, margin + before] <= change.min() + entry[direction, 0]:
            distance = before
        else:
            distance = int(change.argmin())
            direction = int(inner[step, :, distance].argmin())

    apart = np.abs(path[count:] - path[:-count]) @ (bins, 1)
    cut = int(np.argmin(apart + np.abs(np.linspace(-0.9, 0.9, len(apart)))))
    path = np.roll(path[cut : cut + count], cut, axis=0)
    starts = np.flatnonzero((path != np.roll(path, 1, axis=0)).any(axis=1))
    walls = []
    for start, end in zip(starts, np.append(starts[1:], starts[0] + count), strict=True):
        direction, distance = path[start]
        normal = normals[direction] + math.pi * (facing[start, direction] < 0)
        offset = DISTANCES[0] * math.exp((distance * _COARSE + (_COARSE - 1) / 2) * STEP)
        walls.append(Wall(normal, offset, np.arange(start, end) % count, bool(slanted[direction])))
    return walls


def _adjust(walls: list[Wall], evidence: Evidence, headroom: float, free: bool) -> tuple[list[Wall], float]:
    """Turn and move the walls a little, and the ceiling if it is `free`, to where they fit best."""
    moves = np.arange(-16, 17)
    lifts = np.arange(-24, 25) if free else np.zeros(1, np.intp)
    reach = np.arange(moves[0] - lifts[-1], moves[-1] - lifts[0] + 1)
    shift = round(math.log(headroom) / STEP)

    def costs(wall: Wall, turns: Floats) -> tuple[list[Wall], Floats]:
        """The wall turned about its middle by each angle, and the costs [turn, lift, move]."""
        middle = YAWS[wall.columns[len(wall.columns) // 2]]
        turned = [
            replace(wall, normal=normal, offset=float(wall.distance(middle)) * max(math.cos(middle - normal), 0.01))
            for normal in wall.normal + turns
        ]
        bins = np.array([bin_of(other.distance(YAWS[wall.columns])) for other in turned])[..., None]
        rows, last = wall.columns[:, None] * len(DISTANCES), len(DISTANCES) - 1
        foot = evidence.foot.take(rows + (bins + moves).clip(0, last)).sum(axis=1)
        top = evidence.top.take(rows + (bins + reach - shift).clip(0, last)).sum(axis=1)
        # A wall that nothing holds in place stays where it is.
        return turned, foot[:, None] + top[:, moves - lifts[:, None] - reach[0]] + 0.002 * np.abs(moves)

    together, alone = np.radians(np.linspace(-1.5, 1.5, 7)), np.radians(np.arange(-8, 9))
    options = [costs(wall, alone if wall.slanted else together) for wall in walls]
    headrooms = np.exp((shift + lifts) * STEP)
    total = np.zeros((len(together), 1)) + _prior(headrooms)
    for wall, (_, table) in zip(walls, options, strict=True):
        total += table.min(axis=(0, 2) if wall.slanted else 2)
    common, lift = np.unravel_index(total.argmin(), total.shape)

    adjusted = []
    for wall, (turned, table) in zip(walls, options, strict=True):
        turn = table[:, lift].min(axis=1).argmin() if wall.slanted else common
        move = moves[table[turn, lift].argmin()]
        adjusted.append(replace(turned[turn], offset=turned[turn].offset * math.exp(move * STEP)))
    return adjusted, float(headrooms[lift]) if free else headroom
