"""Where the walls really meet the floor.

A skirting board that has the floor's colour is often labelled as floor. Each wall then seems to stand on the board's
top, and the room comes out a seventh too large. The board's own foot is faint, but it runs all the way round the room,
so it shows once the picture is straightened along the walls and summed.
"""

import cv2
import numpy as np

from panoseg.outputs.arrays import Bytes, Floats
from panoseg.room.view import COLUMNS, ROWS, SPARSE, YAWS, Role, row_of

# In camera heights, as all lengths here: the levels above the walls' supposed feet that are searched.
_LEVELS = np.arange(-0.17, 0.171, 0.005, dtype=np.float32)
_LOWEST_BOARD, _HIGHEST_BOARD, _THICKNESS = 0.03, 0.12, 0.01
# A change in the logarithm of the brightness that counts as half an edge, and the columns over which an edge must last.
_FAINT, _STRETCH = 0.03, 49
# How far a board's edge must stand out, over the root of the number of columns. 1 is a sharp edge in all of them.
_CLEAR = 1.3
_LEAST_COLUMNS = 40


def skirting_scale(distances: Floats, probabilities: Floats, grey: Bytes) -> float:
    """The factor that corrects a room's lengths, given its walls' distances in all the columns."""
    rows = row_of((_LEVELS[:, None] - 1) / distances).astype(np.float32)
    # A row of the picture spans the least height where a wall is one camera height away.
    weights = _feet_in_sight(rows, probabilities) * (distances / (1 + distances**2)) ** 2
    if (count := np.count_nonzero(weights)) < _LEAST_COLUMNS:
        return 1
    columns = np.tile(np.arange(COLUMNS, dtype=np.float32), (len(rows), 1))
    strip = np.log(cv2.remap(grey.astype(np.float32), columns, rows, cv2.INTER_LINEAR) + 12)
    change = np.gradient(strip, axis=0)
    lasting = cv2.blur(weights * change / (np.abs(change) + _FAINT / 2), (_STRETCH, 1))
    edges = np.abs(lasting).sum(axis=1) / weights.sum()
    (drop, below), (_, above) = _clearest(edges[::-1]), _clearest(edges)
    if max(below, above) < _CLEAR / np.sqrt(count):
        return 1
    # With a clearer edge above them, the feet are already at the board's foot. The wall itself is behind the board.
    return float(1 + _THICKNESS * np.average(1 / distances, weights=weights)) / (1 + drop * (below > above))


def _feet_in_sight(rows: Floats, probabilities: Floats) -> Floats:
    """For each column, 1 if bare floor meets bare wall there."""

    def shows(role: Role, level: float) -> Floats:
        at = np.rint(rows[np.abs(_LEVELS - level) < 0.04][SPARSE]).astype(np.intp).clip(0, ROWS - 1)
        return np.asarray(np.take_along_axis(probabilities[role], at, 0).mean(axis=0) > 0.6, np.float32)

    return np.repeat(shows(Role.FLOOR, -0.11) * shows(Role.WALL, 0.11), COLUMNS // len(YAWS))


def _clearest(edges: Floats) -> tuple[float, float]:
    """Of the peaks at a board's height, the level of the one that stands out most from both sides, and by how much."""
    peaks = []
    for index in np.flatnonzero((_LEVELS > _LOWEST_BOARD) & (_LEVELS < _HIGHEST_BOARD)):
        between, beyond = edges[len(edges) // 2 : index + 1], edges[index:]
        peaks.append((edges[index] - max(between.min(), np.median(beyond)), _LEVELS[index]))
    clarity, level = max(peaks)
    return float(level), float(clarity)
