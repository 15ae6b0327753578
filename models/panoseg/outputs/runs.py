"""Run-length encoding of all the masks in a map of ids, in one pass over it."""

from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from panoseg.outputs.arrays import Integers, Size
from panoseg.outputs.regions import pixels_by_id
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


def find_runs(ids: Integers, count: int, *, along_rows: bool = False) -> list[Runs]:
    """The runs of each id below `count`."""
    starts = np.ones(ids.shape, np.bool_)
    if along_rows:
        np.not_equal(ids[:, 1:], ids[:, :-1], out=starts[:, 1:])
    else:
        np.not_equal(ids[1:], ids[:-1], out=starts[1:])
    row, column = np.divmod(np.flatnonzero(starts), ids.shape[1])
    if not along_rows:
        order = np.argsort(column, kind="stable")
        row, column = row[order], column[order]

    line, start, line_length = (row, column, ids.shape[1]) if along_rows else (column, row, ids.shape[0])
    end = np.roll(start, -1)
    end[end == 0] = line_length
    return [Runs(line[own], start[own], end[own]) for own in pixels_by_id(ids[row, column], count)]


def encode(columns: Runs, size: Size) -> Rle:
    compressed = coco_mask.frPyObjects({"size": size, "counts": columns.lengths(*size)}, *size)
    return Rle(size=size, counts=compressed["counts"].decode())
