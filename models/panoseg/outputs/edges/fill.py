"""From curves to the segment of every pixel, as runs down the columns."""

import numpy as np

from panoseg.outputs.arrays import Integers, Size, ranges
from panoseg.outputs.edges.curves import OUTSIDE, Curves
from panoseg.outputs.frame import nearest
from panoseg.outputs.runs import IdRuns


def fill(curves: Curves, size: Size) -> IdRuns:
    """Going down a column, each boundary that is crossed adds the id below it and takes away the one above."""
    height, width = size
    y_scale, x_scale = np.divide(size, curves.frame.size)
    x, y = curves.points.real * x_scale - 0.5, curves.points.imag * y_scale - 0.5
    next_column = np.ceil(x).astype(np.intp)
    crossed = np.diff(next_column)
    crossed[curves.ends[1, :-1]] = 0
    edge, step = ranges(np.abs(crossed))
    column = np.minimum(next_column[:-1], next_column[1:])[edge] + step
    slope = np.diff(y) / np.where(crossed, np.diff(x), 1)
    row = np.ceil(y[edge] + (column - x[edge]) * slope[edge]).astype(np.intp).clip(0, height)

    # Where moved curves cross each other, the sum is no id at all. Summing the ids' squares as well shows where.
    left, right = _with_square(curves.sides - OUTSIDE)
    change = (right - left)[curves.chain[:-1]] * np.sign(crossed)
    position = column * (height + 1) + row
    order = position.argsort()
    position, total = position[order], change[edge[order]].cumsum()
    settled = np.diff(position, append=-1) != 0
    column, row = np.divmod(position[settled], height + 1)
    column, row, total = (values[row < height] for values in (column, row, total[settled]))

    ids = total & 0xFFFF
    lost = (total != _with_square(ids)) | (ids == 0)
    ids += OUTSIDE
    ids[lost] = nearest(curves.ids, (row[lost] + 0.5) / y_scale, (column[lost] + 0.5) / x_scale)
    changes = (row == 0) | (ids != np.roll(ids, 1))
    return IdRuns(column[changes], row[changes], ids[changes].astype(np.uint16), (width, height))


def _with_square(ids: Integers) -> Integers:
    wide = ids.astype(np.int64)
    return wide + (wide * wide << 24)
