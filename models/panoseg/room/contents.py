"""The inventory: the objects that are in this room, without those seen through an opening or in a mirror."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Floats, Integers
from panoseg.outputs.segments import FIRST_INSTANCE
from panoseg.room.openings import Gap
from panoseg.room.view import COLUMNS, PITCH, ROWS, SPARSE, row_of

_NOT_CONTENTS = {"floor", "ceiling", "wall", "door", "window", "beam", "column", "stairs"}
_NOT_CONTENTS |= {"clutter", "objects", "outdoors", "person", "tripod"}
# A patch with less area, in square camera heights, or with a lower score is usually a scrap of some other object.
_LEAST_AREA, _LEAST_SCORE = 0.02, 0.55
# What stands in a recess that is no deeper than this, in camera heights, is still in the room.
_RECESS = 0.25


def count_contents(
    ids: Integers, names: Sequence[str], scores: Floats, reach: Floats, gaps: list[Gap], distances: Floats | None
) -> dict[str, int]:
    """`ids` are the segments in the upright view, and `names` and `scores` are those of each segment.

    `reach` is the distance to the wall in each column, and `distances` are the depth's, as `gather` takes them.
    """
    rows = np.arange(ROWS)[:, None]
    elsewhere = np.zeros((ROWS, COLUMNS), np.bool_)
    for gap in gaps:
        head, sill = (row_of((level - 1) / reach[gap.columns]) for level in (gap.top, gap.bottom))
        elsewhere[:, gap.columns] |= (rows >= head) & (rows <= sill)
    ids, elsewhere = ids[SPARSE].astype(np.intp), elsewhere[SPARSE]
    if distances is not None:
        elsewhere = np.where(distances > 0, distances > reach[SPARSE] + _RECESS, elsewhere)
    mirrors = np.array([name.lower() == "mirror" for name in names])[ids]
    elsewhere = (elsewhere | _enclosed(mirrors)) & ~mirrors

    # Each pixel is no farther away than the wall or the floor behind it.
    cosine, sine = np.cos(PITCH)[:, None], np.sin(PITCH)[:, None]
    areas = np.minimum(reach[SPARSE] ** 2 / cosine, cosine / np.maximum(-sine, 1e-3) ** 2) * (2 * np.pi**2 / ids.size)
    whole, outside = (np.bincount(ids.ravel(), weights.ravel(), len(names)) for weights in (areas, areas * elsewhere))
    here = np.flatnonzero((whole >= _LEAST_AREA) & (scores >= _LEAST_SCORE) & (outside < 0.9 * whole))
    counts = Counter(names[index] for index in here.tolist() if index >= FIRST_INSTANCE)
    return {name: count for name, count in counts.most_common() if name.lower() not in _NOT_CONTENTS}


def _enclosed(mask: Bools) -> Bools:
    """The convex hull of each region. The image is laid twice side by side, to join what the seam has cut."""
    twice = np.tile(mask, 2).astype(np.uint8)
    for contour in cv2.findContours(twice, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(twice, cv2.convexHull(contour), 1)
    return np.asarray(twice.reshape(len(mask), 2, -1).any(axis=1))
