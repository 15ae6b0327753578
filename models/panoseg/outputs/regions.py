"""Connected regions of a panorama, whose left and right edges are neighbours."""

from collections.abc import Iterable

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Integers

NO_LABEL = 255


def connected_regions(labels: Bytes) -> Integers:
    """Number each 8-connected region of one label from 1, with gaps in the numbering; 0 where there is no label."""
    wrapped = np.concatenate([labels, labels[:, :1]], axis=1)
    regions = np.zeros(wrapped.shape, np.int32)
    total = 0
    for label in np.flatnonzero(np.bincount(labels.ravel())[:NO_LABEL]):
        mask = (wrapped == label).view(np.uint8)
        left, top, width, height = cv2.boundingRect(mask)
        box = np.s_[top : top + height, left : left + width]
        count, numbered = cv2.connectedComponents(mask[box])
        np.add(numbered, total, out=regions[box], where=numbered > 0)
        total += count - 1
    return joined(total + 1, zip(regions[:, 0], regions[:, -1], strict=True))[regions[:, :-1]]


def joined(count: int, pairs: Iterable[tuple[int, int]]) -> Integers:
    """For each of `count` ids, the lowest id that the pairs link it to."""
    lowest = np.arange(count, dtype=np.int32)
    for first, second in set(pairs):
        low, high = sorted((lowest[first], lowest[second]))
        lowest[lowest == high] = low
    return lowest


def neighbours(pixels: Integers, shape: tuple[int, ...]) -> Integers:
    """The flat indices [4, n] beside, above and below the flat `pixels` [n]. At a pole a pixel is its own."""
    height, width = shape
    row, column = np.divmod(pixels, width)
    beside = [row * width + (column + step) % width for step in (-1, 1)]
    return np.stack([*beside, pixels - width * (row > 0), pixels + width * (row < height - 1)])


def grow(ids: Integers, labels: Bytes, free: Bools) -> Integers:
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
