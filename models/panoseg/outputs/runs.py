"""Run-length encoding of all the masks in a map of ids, in one pass over it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from panoseg.outputs.arrays import Integers, Size
from panoseg.outputs.schema import Rle


class Runs(NamedTuple):
    """Stretches of one id along columns (or rows), in order: each is `start:end` within its `line`."""

    line: Integers
    start: Integers
    end: Integers

    def lengths(self, line_length: int, lines: int) -> list[int]:
        """The lengths of background and mask in turn, background first, with the lines laid end to end."""
        edges = (self.line[:, None] * line_length + np.stack([self.start, self.end], axis=1)).ravel()
        carries_on = np.flatnonzero(edges[1:] == edges[:-1])
        edges = np.delete(edges, np.concatenate([carries_on, carries_on + 1]))
        lengths: list[int] = np.diff(edges, prepend=0, append=line_length * lines).tolist()
        return lengths if lengths[-1] else lengths[:-1]


class IdRuns(NamedTuple):
    """A whole map of ids as runs, in order. Each lasts until the next one starts, or until its line ends."""

    line: Integers
    start: Integers
    ids: Integers
    shape: tuple[int, ...]
    """The number of lines, and their length."""

    @property
    def end(self) -> Integers:
        following = np.roll(self.start, -1)
        return np.where(following, following, self.shape[1])

    def by_id(self) -> dict[int, Runs]:
        """The runs of each id that has any, from the lowest."""
        counts, order = np.bincount(self.ids), np.argsort(self.ids, kind="stable")
        present = np.flatnonzero(counts)
        parts = (np.split(values[order], counts[present].cumsum()[:-1]) for values in (self.line, self.start, self.end))
        return dict(zip(present.tolist(), map(Runs, *parts, strict=True), strict=True))

    def paint[Value: (np.uint8, np.uint16)](self, table: NDArray[Value]) -> NDArray[Value]:
        """The image whose columns these are, with `table[id]` in every pixel."""
        columns = table[self.ids].repeat(self.end - self.start).reshape(self.shape)
        return np.asarray(cv2.transpose(columns), table.dtype)


def find_runs(ids: Integers) -> IdRuns:
    """The runs along the rows."""
    starts = np.ones(ids.shape, np.bool_)
    np.not_equal(ids[:, 1:], ids[:, :-1], out=starts[:, 1:])
    row, column = np.divmod(np.flatnonzero(starts), ids.shape[1])
    return IdRuns(row, column, ids[row, column], ids.shape)


def encode(columns: Runs, size: Size) -> Rle:
    compressed = coco_mask.frPyObjects({"size": size, "counts": columns.lengths(*size)}, *size)
    return Rle(size=size, counts=compressed["counts"].decode())
