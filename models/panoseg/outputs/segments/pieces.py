"""Join the pieces of an object that something in front of it has split, such as a door behind a person."""

from collections.abc import Sequence

import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.outputs.regions import NO_LABEL, joined
from panoseg.outputs.runs import find_runs
from panoseg.outputs.segments.kinds import BACKDROP, CROWDING, FLAT, PASSING, of_kind

# The hidden stretch may be this share of what shows on its two sides. A passing object counts for less of its width.
_WIDEST_GAP = 0.6
_PASSING_SHARE = 0.15
# Of the lines on which two pieces face each other, this share must be hidden all the way from one to the other.
_LEAST_HIDDEN = 0.7
_LEAST_FACING = 0.3
_SCRAP_SHARE = 0.15
_SAME_DISTANCE = 1.25


def join_pieces(parts: Integers, label_of: Bytes, classes: Sequence[str], depth: Floats | None) -> Integers:
    """For each part, the lowest part of the same object. `label_of` has the label of each part."""
    sizes = np.bincount(parts.ravel())
    # A quarter turn more lets pieces face each other across the seam.
    wrap = [(0, 0), (0, parts.shape[1] // 4)]
    beside = _facing(
        np.pad(parts, wrap, "wrap"), label_of, classes, None if depth is None else np.pad(depth, wrap, "wrap")
    )
    stacked = _facing(parts.T, label_of, classes, None if depth is None else depth.T)
    pairs = np.concatenate([beside, stacked], axis=1)
    first_size, second_size = sizes[pairs]
    small, large = np.where(first_size < second_size, pairs, pairs[::-1])

    label = label_of[small]
    in_a_row = (np.arange(len(label)) < beside.shape[1]) & ~of_kind(CROWDING, classes)[label]
    whole = of_kind(FLAT, classes)[label] | in_a_row
    # Of other objects only scraps are joined, each to one object, so that a leg cannot make two chairs one.
    scraps = np.flatnonzero(~whole & (sizes[small] < _SCRAP_SHARE * sizes[large]))
    chosen = np.append(np.flatnonzero(whole), scraps[np.unique(small[scraps], return_index=True)[1]])
    return joined(len(label_of), np.stack([small, large])[:, chosen])


def _facing(parts: Integers, label_of: Bytes, classes: Sequence[str], depth: Floats | None) -> Integers:
    """The pairs [2, n] of one label that face each other along the rows, with something in front between them."""
    runs = find_runs(parts)
    label, length = label_of[runs.ids], runs.end - runs.start
    order = np.argsort(label, kind="stable")
    one, other = order[:-1], order[1:]
    facing = (label[one] == label[other]) & (runs.line[one] == runs.line[other]) & (runs.ids[one] != runs.ids[other])
    facing &= runs.start[other] - runs.end[one] < parts.shape[1] / 5
    one, other = one[facing], other[facing]

    def between(weights: Floats | Bools) -> Floats:
        total = np.cumsum(weights * length)
        return np.asarray(total[other - 1] - total[one], float)

    gap = between(np.where(of_kind(PASSING, classes), _PASSING_SHARE, 1)[label])
    backdrop = between(of_kind(BACKDROP, classes)[label] | (label == NO_LABEL))
    # The network may leave a pixel or two of wall round whatever is in front.
    hidden = (gap > 0) & (backdrop <= np.minimum(2, gap / 2)) & (gap <= _WIDEST_GAP * (length[one] + length[other]))
    if depth is not None:
        near, far = np.sort([depth[runs.line[i], runs.start[i] + length[i] // 2] for i in (one, other)], axis=0)
        hidden &= (near == 0) | (far < _SAME_DISTANCE * near)

    count = len(label_of)
    low, high = np.sort([runs.ids[one], runs.ids[other]], axis=0).astype(np.int64)
    keys, pair, lines = np.unique(low * count + high, return_inverse=True, return_counts=True)
    pairs = np.stack(np.divmod(keys, count))
    extent = np.bincount(np.unique(runs.line * count + runs.ids) % count, minlength=count)[pairs].min(axis=0)
    # Parts that touch were separated on purpose, by a mask or by depth.
    apart = np.bincount(pair, gap == 0) == 0
    return pairs[:, apart & (np.bincount(pair, hidden) >= _LEAST_HIDDEN * lines) & (lines >= _LEAST_FACING * extent)]
