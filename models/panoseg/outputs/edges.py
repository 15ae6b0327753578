"""Which segment lies at any point between the pixels of the model's grid."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from panoseg.outputs.arrays import Bytes, Floats, Integers
from panoseg.outputs.frame import nearest
from panoseg.outputs.regions import NO_LABEL
from panoseg.outputs.segments import Segments

# A cell is the square between four pixel centres. These are its corners' rows and columns.
_DOWN, _RIGHT = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
_BELL = np.array([1, 6, 15, 20, 15, 6, 1], np.float32) / 64
_BLUR = np.stack([np.pad(np.outer(_BELL, _BELL), [(d, 1 - d), (r, 1 - r)]) for d, r in zip(_DOWN, _RIGHT, strict=True)])


class Edges:
    """In a cell whose corners differ, each corner's id has a score at all four, and the best interpolated score wins.

    An id always wins at its own pixels. Where the network drew an edge, the scores are its logits, which place the
    edge to a fraction of a pixel. Where a mask drew it, they come from blurring the ids.
    """

    def __init__(self, segments: Segments, logits: Floats, unrefined: Bytes) -> None:
        self._ids = segments.ids
        height, width = self._ids.shape
        padded = np.pad(np.pad(self._ids, [(4, 4), (0, 0)], "edge"), [(0, 0), (4, 4)], "wrap")
        corners = [padded[3 + d :, 3 + r :][: height + 1, :width] for d, r in zip(_DOWN, _RIGHT, strict=True)]
        rows, columns = np.nonzero((corners[0] != corners[1]) | (corners[0] != corners[2]) | (corners[0] != corners[3]))
        self._cells = np.full((height + 1, width), -1, np.int32)
        self._cells[rows, columns] = np.arange(rows.size)
        self._candidates = np.stack([corner[rows, columns] for corner in corners], axis=1)  # [n, 4]

        y, x = np.clip(rows[:, None] + _DOWN - 1, 0, height - 1), (columns[:, None] + _RIGHT - 1) % width
        network = unrefined[y, x]
        own = self._candidates[:, :, None] == self._candidates[:, None, :]  # [n, candidate, corner]
        scores = logits[network[:, :, None], y[:, None, :], x[:, None, :]]

        voted = (segments.classes[self._candidates] != network).any(axis=1)
        by_mask = voted | (own != (network[:, :, None] == network[:, None, :])).any(axis=(1, 2))
        windows = sliding_window_view(padded, (8, 8))[rows[by_mask], columns[by_mask]]
        inside = windows[:, None] == self._candidates[by_mask, :, None, None]
        scores[by_mask] = np.tensordot(inside, _BLUR, axes=((2, 3), (1, 2)))

        # The blur outvotes a thin line at the line's own pixels; taking the margin's size alone keeps the line.
        margins = np.abs(scores - np.diagonal(scores, axis1=1, axis2=2)[:, None, :])
        self._scores = np.where(own, 0, -np.maximum(margins, np.where(by_mask, 0.02, 1e-6)[:, None, None], dtype="f4"))
        self._scores[self._candidates == NO_LABEL] = -1e9

    @property
    def size(self) -> tuple[int, int]:
        return self._ids.shape[0], self._ids.shape[1]

    def ids_at(self, y: Floats, x: Floats) -> NDArray[np.uint16]:
        """The ids at positions on the grid, in pixels from its corner. The two arrays broadcast."""
        ids = nearest(self._ids, y, x)
        cells = nearest(self._cells, y + 0.5, x + 0.5)
        mixed = (cells >= 0) & (ids != NO_LABEL)
        down, right = (np.broadcast_to(((v + 0.5) % 1).astype(np.float32), ids.shape)[mixed] for v in (y, x))
        ids[mixed] = self._winners(cells[mixed], down, right)
        return ids

    def _winners(self, cells: Integers, down: Floats, right: Floats) -> NDArray[np.uint16]:
        up, left = 1 - down, 1 - right
        weights = np.stack([up * left, up * right, down * left, down * right], axis=1)
        best: Integers = np.einsum("nck,nk->nc", self._scores.take(cells, axis=0), weights).argmax(axis=1)
        return self._candidates.take(4 * cells + best)
