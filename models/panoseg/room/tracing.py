"""The few straight walls that explain the evidence best, going once round the camera."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from panoseg.outputs.arrays import Floats, Integers
from panoseg.room.evidence import DISTANCES, STEP
from panoseg.room.view import YAWS, towards

# The search takes this many bins of distance as one, which is 2%, and tries a wall direction every 15°.
COARSE = 4
_DIRECTIONS = 12
# Costs, in the evidence's units. A corner joins two walls. At a jump, a near wall ends and shows a far one behind it.
_CORNER, _JUMP, _JUMP_PER_BIN = 7.0, 14.0, 0.08
_SLANT, _SLANT_PER_COLUMN = 14.0, 0.3
_EDGE_ON = 0.06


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
        return np.asarray(self.offset / np.maximum(np.cos(yaw - self.normal), _EDGE_ON / 2))

    def ends(self) -> tuple[complex, complex]:
        """The left and right ends of what is in sight, as x + iy."""
        yaws = YAWS[self.columns[[0, -1]]] + np.array([-1, 1]) * math.pi / len(YAWS)
        left, right = towards(yaws) * self.distance(yaws)
        return left, right

    @property
    def price(self) -> float:
        """What the search charges for having this wall at all."""
        return _CORNER + self.slanted * (_SLANT + _SLANT_PER_COLUMN * len(self.columns))

    def turned(self, angle: float) -> Wall:
        """Turned about the point that its middle column shows."""
        column = self.columns[len(self.columns) // 2]
        middle, normal = YAWS[column], self.normal + angle
        offset = float(self.distance(middle)) * max(math.cos(middle - normal), _EDGE_ON / 2)
        return replace(self, normal=normal, offset=offset)


def trace(cost: Floats, heading: float) -> list[Wall]:
    """The cheapest path through the columns, by the Viterbi algorithm. A state is a wall's direction and distance."""
    cost = np.minimum.reduce([cost[:, start::COARSE] for start in range(COARSE)])
    count, bins = cost.shape
    normals = heading + np.arange(_DIRECTIONS) * math.pi / _DIRECTIONS
    slanted = np.arange(_DIRECTIONS) % (_DIRECTIONS // 2) > 0
    facing = np.cos(YAWS[:, None] - normals)
    # Along one wall, the distance moves by `drift` bins from each column to the next.
    rise = np.rint(-np.log(np.abs(facing).clip(_EDGE_ON)) / (COARSE * STEP)).astype(np.intp)
    drift = rise - np.roll(rise, 1, axis=0)
    margin = int(np.abs(drift).max())
    # A wall that is seen at a glancing angle skips distances, so there a corner need not be met exactly.
    slack = np.abs(drift[:, ~slanted]).max(axis=1) // 2
    toll = np.where(np.abs(facing) < _EDGE_ON, 1e3, _SLANT_PER_COLUMN * slanted).astype(np.float32)[..., None]
    entry = (_SLANT * slanted).astype(np.float32)[:, None]
    ramp = _JUMP_PER_BIN * np.arange(bins, dtype=np.float32)

    # The path has no beginning, so it is followed for a third of a turn more, and cut where it meets itself.
    steps = count + count // 3
    totals = np.full((steps + 1, _DIRECTIONS, bins + 2 * margin), np.inf, np.float32)
    inner = totals[..., margin:-margin]
    windows = np.lib.stride_tricks.sliding_window_view(totals, bins, axis=2)
    changes = np.empty((steps, bins), np.float32)
    inner[0], directions = entry, np.arange(_DIRECTIONS)
    for step in range(steps):
        column = step % count
        best = inner[step].min(axis=0)
        nearer = np.minimum.accumulate(best - ramp) + ramp
        farther = np.minimum.accumulate((best + ramp)[::-1])[::-1] - ramp
        meeting = cv2.erode(best[None], np.ones((1, 2 * slack[column] + 1), np.uint8))[0] if slack[column] else best
        changes[step] = np.minimum(meeting + _CORNER, np.minimum(nearer, farther) + _JUMP)
        stay = windows[step, directions, margin - drift[column]]
        np.minimum(stay, changes[step] + entry, out=stay)
        tolled, own = stay + toll[column], cost[column]
        np.add(tolled, own, out=inner[step + 1])

    path = np.empty((steps, 2), np.intp)
    direction, distance = map(int, np.unravel_index(inner[-1].argmin(), inner[-1].shape))
    for step in reversed(range(steps)):
        column = step % count
        path[step] = direction, distance - rise[column, direction]
        before = distance - int(drift[column, direction])
        if totals[step, direction, margin + before] <= changes[step, distance] + entry[direction, 0]:
            distance = before
        else:
            skipped = np.abs(np.arange(bins) - distance)
            price = np.where(skipped <= slack[column], _CORNER, _JUMP + _JUMP_PER_BIN * skipped)
            distance = int((inner[step].min(axis=0) + price).argmin())
            direction = int(inner[step, :, distance].argmin())

    after_a_turn = path[count:] - path[:-count]
    apart = np.abs(after_a_turn) @ (bins, 1)
    cut = int(np.argmin(apart + np.abs(np.linspace(-0.9, 0.9, len(apart)))))
    path = np.roll(path[cut : cut + count], cut, axis=0)
    starts = np.flatnonzero((path != np.roll(path, 1, axis=0)).any(axis=1))
    walls = []
    for start, end in zip(starts, np.append(starts[1:], starts[0] + count), strict=True):
        direction, distance = path[start]
        normal = normals[direction] + math.pi * (facing[start, direction] < 0)
        offset = DISTANCES[0] * math.exp((distance * COARSE + (COARSE - 1) / 2) * STEP)
        walls.append(Wall(normal, offset, np.arange(start, end) % count, bool(slanted[direction])))
    return walls
