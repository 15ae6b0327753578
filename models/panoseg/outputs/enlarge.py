"""The segments on the input's grid, at a cost that follows the length of their edges and not the number of pixels."""

import math
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from panoseg.outputs.arrays import Integers, Size
from panoseg.outputs.edges import Edges
from panoseg.outputs.frame import Frame

_Id = TypeVar("_Id", np.uint8, np.uint16)
# Points looked up at a time: few enough for the temporaries to stay in cache.
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Enlargement:
    """A map of ids kept as a coarser one and the pixels that differ, so 8-bit labels need no full-size 16-bit map."""

    size: Size
    coarse: NDArray[np.uint16]
    """Of `size`, or half of it rounded up."""
    pixels: Integers
    ids: NDArray[np.uint16]

    def paint(self, table: NDArray[_Id]) -> NDArray[_Id]:
        """`table[id]` for every pixel."""
        image = table[self.coarse]
        if image.shape != self.size:
            doubled = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
            image = np.ascontiguousarray(doubled[: self.size[0], : self.size[1]], table.dtype)
        image.ravel()[self.pixels] = table[self.ids]
        return image


def enlarge(edges: Edges, frame: Frame, step: int = 1) -> Enlargement:
    """The ids at every `step`-th pixel: those at twice the step, with the pixels next to an edge looked up again."""
    height, width = (math.ceil(length / step) for length in frame.size)

    def look_up(rows: Integers, columns: Integers) -> NDArray[np.uint16]:
        y = np.minimum((rows + 0.5) * step, frame.size[0] - 0.5)
        x = np.minimum((columns + 0.5) * step, frame.size[1] - 0.5)
        return edges.ids_at(*frame.on_grid(y, x, edges.size))

    if 2 * step * max(frame.pixel_angles) > 360.001 / edges.size[1] or min(height, width) == 1:
        # Any coarser, and a pixel of the model's grid could fall between two samples.
        bands = np.array_split(np.arange(height)[:, None], math.ceil(height * width / _CHUNK))
        whole = np.concatenate([look_up(rows, np.arange(width)) for rows in bands])
        return Enlargement((height, width), whole, np.empty(0, np.intp), np.empty(0, np.uint16))

    coarse = enlarge(edges, frame, 2 * step).paint(np.arange(1 << 16, dtype=np.uint16))
    unsure = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    # An edge may lie just inside the border, with nothing beyond it to differ from.
    unsure[[0, -1]] = unsure[:, [0, -1]] = True
    pixels, ids = [], []
    for chunk in np.array_split(np.flatnonzero(unsure), math.ceil(4 * np.count_nonzero(unsure) / _CHUNK)):
        row, column = np.divmod(chunk, coarse.shape[1])
        rows = np.minimum(2 * row + [[[0]], [[1]]], height - 1)  # [2, 1, n]
        columns = np.minimum(2 * column + [[0], [1]], width - 1)  # [2, n]
        found = look_up(rows, columns)
        changed = found != coarse.take(chunk)
        pixels.append((rows * width + columns)[changed])
        ids.append(found[changed])
    return Enlargement((height, width), coarse, np.concatenate(pixels), np.concatenate(ids))
