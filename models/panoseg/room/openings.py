"""Doors, windows and open doorways, found on the walls as they would look from straight ahead."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers, Points
from panoseg.outputs.segments import FIRST_INSTANCE
from panoseg.room.outline import Sight, sides
from panoseg.room.view import ALL_YAWS, COLUMNS, ROWS, Role, row_of, towards

_LEVELS = 128
# Sobel's answer to a step of four grey levels.
_LEAST_CONTRAST = 16
# These sizes are in camera heights, so that a wrong camera height changes the scale and nothing else.
_LEAST_DOOR_WIDTH, _LEAST_DOOR_TOP, _LEAST_WINDOW, _LEAF = 0.3, 0.9, 0.18, 0.9
# Farther away than this, the floor just beyond a wall is too few pixels to tell of a doorway.
_FARTHEST_DOORWAY = 5


class Gap(NamedTuple):
    """An opening in camera heights. Its columns run from left to right, which is against the outline."""

    label: Literal["door", "window"]
    segment: int | None
    columns: Integers
    start: complex
    end: complex
    bottom: float
    top: float


def find_gaps(corners: Points, sight: Sight, height: float, ids: Integers, roles: Bytes, grey: Bytes) -> list[Gap]:
    """`sight` covers ALL_YAWS. `ids` are the segments in the upright view, and `roles` gives the role of each."""
    heights = (np.arange(_LEVELS) + 0.5) * height / _LEVELS

    def pixels_at(levels: Floats) -> Integers:
        rows = np.rint(row_of(((levels - 1) / sight.distance).astype(np.float32))).clip(0, ROWS - 1)
        return rows.astype(np.intp) * COLUMNS + np.arange(COLUMNS)

    def on_floor(beyond: Floats) -> Bytes:
        """The roles that show where the floor would be, at these distances beyond the wall."""
        distances = (sight.distance + beyond[:, None]).clip(min=sight.distance * 0.75)
        places = pixels_at(1 - sight.distance / distances)
        return roles.take(ids.take(places))

    pixels = pixels_at(heights[:, None])
    segments = ids.take(pixels)  # [level, column]
    shown = roles.take(segments)
    door, window = shown == Role.DOOR, shown == Role.WINDOW
    # A door that stands open reaches down in front of the wall. In a doorway, the floor runs on behind the wall.
    in_front = (on_floor(np.array([-0.3, -0.35])) == Role.DOOR).all(axis=0)
    through = (on_floor(np.linspace(0.15, 0.6, 6)) == Role.FLOOR).mean(axis=0) > 0.8
    through &= sight.distance < _FARTHEST_DOORWAY
    # Beside a doorway, a door that is even a little in front of the wall has been swung back against it.
    points = towards(ALL_YAWS) * sight.distance
    beside_doorway = (np.abs(points[:, None] - points[through][::4]) < _LEAF).any(axis=1)
    in_front |= beside_doorway & (on_floor(np.array([-0.07]))[0] == Role.DOOR)
    low = heights < 1.25
    in_door = through | (~in_front & (door[low].mean(axis=0) > 0.3))

    gaps = []
    for columns in _runs(in_door, sight, bridge=0.08):
        top = _extent(door[:, columns], height)[1]
        start, end = _ends(corners, sight, columns)
        if top < _LEAST_DOOR_TOP and through[columns].mean() > 0.5:
            top = _lintel(grey.take(pixels[:, columns]), heights)
        if abs(end - start) >= _LEAST_DOOR_WIDTH and top >= _LEAST_DOOR_TOP:
            gaps.append(Gap("door", _commonest(segments, door, columns), columns, start, end, 0, top))

    in_window = window.sum(axis=0) * height / _LEVELS > _LEAST_WINDOW / 2
    for gap in gaps:
        in_window[gap.columns] = False
    for columns in _runs(in_window, sight, bridge=0.05):
        bottom, top = _extent(window[:, columns], height)
        start, end = _ends(corners, sight, columns)
        if min(abs(end - start), top - bottom) >= _LEAST_WINDOW:
            gaps.append(Gap("window", _commonest(segments, window, columns), columns, start, end, bottom, top))
    return gaps


def _runs(wanted: Bools, sight: Sight, bridge: float) -> list[Integers]:
    """The stretches of wanted columns on each wall. Two that are less than `bridge` apart are one."""
    runs: list[Integers] = []
    for side in np.unique(sight.side[wanted]):
        wall = np.flatnonzero(sight.side == side)
        wall = wall[np.argsort(-sight.along[wall])]
        chosen = np.flatnonzero(wanted[wall])
        breaks = (np.diff(chosen) > 1) & (-np.diff(sight.along[wall[chosen]]) > bridge)
        runs += [wall[run[0] : run[-1] + 1] for run in np.split(chosen, 1 + np.flatnonzero(breaks))]
    return runs


def _ends(corners: Points, sight: Sight, columns: Integers) -> tuple[complex, complex]:
    side, along = sight.side[columns[0]], sight.along[columns[::-1]]
    edge = sides(corners)[side]
    half = np.diff(along)[[0, -1]] / 2 if len(along) > 1 else np.zeros(2)
    start, end = corners[side] + edge * np.clip((along[[0, -1]] + half * (-1, 1)) / abs(edge), 0, 1)
    return start, end


def _extent(mask: Bools, height: float) -> tuple[float, float]:
    """The lowest and highest levels at which a fair part of the opening's width shows."""
    widths = mask.sum(axis=1)
    levels = np.flatnonzero(widths > 0.35 * widths.max())
    return (levels[0] * height / _LEVELS, (levels[-1] + 1) * height / _LEVELS) if levels.size else (0, 0)


def _lintel(grey: Bytes, heights: Floats) -> float:
    """The head of a doorway with no door is the clearest line across the upper wall. With no line, it is 0."""
    change = np.median(np.abs(cv2.Sobel(grey, cv2.CV_32F, 0, 1)), axis=1)
    change[(heights < 0.6 * heights[-1]) | (heights > 0.95 * heights[-1])] = -1
    return float(heights[change.argmax()]) if change.max() > _LEAST_CONTRAST else 0


def _commonest(segments: Integers, mask: Bools, columns: Integers) -> int | None:
    found = segments[:, columns][mask[:, columns]]
    found = found[found >= FIRST_INSTANCE]
    return int(np.bincount(found).argmax()) if found.size else None
