"""Connected regions of a panorama, whose left and right edges are neighbours."""

import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Integers, ranges
from panoseg.outputs.runs import find_runs

NO_LABEL = 255


def connected_regions(labels: Bytes) -> Integers:
    """Number each 8-connected region of one label from 1; 0 where there is no label."""
    runs = find_runs(np.concatenate([labels, labels[:, :1]], axis=1))
    (height, width), end = runs.shape, runs.end
    position, below = runs.line * width + runs.start, (runs.line + 1) * width
    first = position.searchsorted(below + (runs.start - 1).clip(0), "right") - 1
    beyond = position.searchsorted(below + end.clip(max=width - 1), "right")
    upper, step = ranges(np.where(runs.line < height - 1, beyond - first, 0))
    seam = [np.flatnonzero(runs.start == 0), np.flatnonzero(end == width)]
    pairs = np.concatenate([[upper, first[upper] + step], seam], axis=1)

    one, other = runs.ids[pairs]
    alike = one == other
    roots = joined(len(end), pairs[:, alike])
    labelled = runs.ids != NO_LABEL
    numbers: Integers = np.cumsum(labelled & (roots == np.arange(len(end))))[roots] * labelled
    return numbers.repeat(end.clip(max=width - 1) - runs.start).reshape(labels.shape)


def joined(count: int, pairs: Integers) -> Integers:
    """For each of `count` ids, the lowest id that the pairs [2, n] link it to."""
    lowest = np.arange(count, dtype=np.int32)
    while (pairs := pairs[:, pairs[0] != pairs[1]]).size:
        np.minimum.at(lowest, pairs.max(axis=0), pairs.min(axis=0).astype(np.int32))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]
        pairs = lowest[pairs]
    return lowest


def neighbours(pixels: Integers, shape: tuple[int, ...]) -> Integers:
    """The flat indices [4, n] beside, above and below the flat `pixels` [n]. At a pole a pixel is its own."""
    height, width = shape
    row, column = np.divmod(pixels, width)
    beside = [row * width + (column + step) % width for step in (-1, 1)]
    return np.stack([*beside, pixels - width * (row > 0), pixels + width * (row < height - 1)])


def grow(ids: Integers, labels: Integers, free: Bools) -> Integers:
    """Spread the non-zero `ids` ring by ring over the `free` pixels, each within its own label."""
    grown, classes, left = ids.ravel().copy(), labels.ravel(), free.ravel().copy()
    front: Integers = np.flatnonzero(left)
    while front.size:
        around = neighbours(front, ids.shape)
        offered = np.where(classes[around] == classes[front], grown[around], 0).max(axis=0)
        grown[front], left[front] = offered, offered == 0
        reached = np.unique(around[:, offered > 0])
        front = reached[left[reached]]
    return grown.reshape(ids.shape)


def pixels_by_id(ids: Integers, count: int) -> list[Integers]:
    """The flat indices that hold each id below `count`, in order."""
    order = np.argsort(ids, axis=None, kind="stable")
    return np.split(order, np.cumsum(np.bincount(ids.ravel(), minlength=count))[:-1])
