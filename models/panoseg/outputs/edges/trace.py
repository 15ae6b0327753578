"""Follow the cracks between pixels of different segments into chains, placed to a fraction of a pixel by the logits."""

import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers, Points
from panoseg.outputs.edges.curves import OUTSIDE, Curves
from panoseg.outputs.edges.reframe import interpolated
from panoseg.outputs.frame import Frame
from panoseg.outputs.regions import NO_LABEL


def trace(ids: Integers, frame: Frame, label_of: Bytes, logits: Floats) -> Curves:
    """`ids` are the segments on `frame`, and `logits` are on the level sphere."""
    start, step, sides = _cracks(ids)
    order, is_first = _into_chains(start, start + step, frame)
    start, step, sides = start[order], step[order], sides[:, order]
    first = np.flatnonzero(is_first)
    last = np.append(first[1:], len(order)) - 1

    labels = np.where(sides == OUTSIDE, NO_LABEL, label_of[sides])
    shift, placed = _crossings(start + step / 2, -1j * step, labels, frame, logits)
    corners, junctions = np.unique([start[first], (start + step)[last]], return_inverse=True)
    # Upright cracks tell a junction's x, and level ones its y.
    for axis in (1, 1j):
        moves, tells = (shift[[first, last]] / axis).real, (step[[first, last]] / axis).real == 0
        telling = np.bincount(junctions.ravel(), tells.ravel())
        corners += axis * np.bincount(junctions.ravel(), moves.ravel()) / telling.clip(1)

    # The border is straight, so its chains need no points between their ends.
    inner = (sides != OUTSIDE).all(axis=0)
    counts = np.add.reduceat(inner, first, dtype=np.intp) + 2
    ends = np.stack([counts.cumsum() - counts, counts.cumsum() - 1])
    between = np.ones(counts.sum(), np.bool_)
    between[ends] = False
    points, rough = np.empty(len(between), np.complex128), np.zeros(len(between), np.bool_)
    points[ends], points[between] = corners[junctions], (start + step / 2 + shift)[inner]
    rough[between] = (~placed & (labels != NO_LABEL).all(axis=0))[inner]

    # Points that the logits did not place form a staircase. They settle between their neighbours.
    loose = np.flatnonzero(rough)
    for _ in range(3):
        points[loose] = (points[loose - 1] + points[loose] + points[loose + 1]) / 3
    return Curves(frame, ids, frame.clip(points), ends, junctions, sides[:, first])


def _cracks(ids: Integers) -> tuple[Points, Points, Integers]:
    """Each crack's first corner, its step to the other, and the ids [2, n] left and right, the lower on the left."""
    padded = np.pad(ids.astype(np.int32), 1, constant_values=OUTSIDE)
    starts, steps, sides = [], [], []
    for step, left, right in (1, padded[:-1, 1:-1], padded[1:, 1:-1]), (1j, padded[1:-1, 1:], padded[1:-1, :-1]):
        rows, columns = np.divmod(np.flatnonzero(left != right), left.shape[1])
        pair = np.stack([left[rows, columns], right[rows, columns]])
        backwards = pair[0] > pair[1]
        starts.append(columns + 1j * rows + step * backwards)
        steps.append(np.where(backwards, -step, step))
        sides.append([pair.min(axis=0), pair.max(axis=0)])
    return np.concatenate(starts), np.concatenate(steps), np.concatenate(sides, axis=1)


def _into_chains(start: Points, end: Points, frame: Frame) -> tuple[Integers, Bools]:
    """The order that puts the cracks into chains, and which of them then begin one."""
    height, width = frame.size
    leaves, arrives = ((corner.imag * (width + 1) + corner.real).astype(np.intp) for corner in (start, end))
    degree = np.zeros((height + 1) * (width + 1), np.uint8)
    np.add.at(degree, np.append(leaves, arrives), np.uint8(1))
    degree[[0, width, -1 - width, -1]] = 3
    index, arriving = np.arange(len(start)), np.empty(len(degree), np.int32)
    arriving[arrives] = index
    is_first = degree[leaves] != 2
    previous, doublings = np.where(is_first, index, arriving[leaves]), range(len(index).bit_length())

    # Each pass doubles how far back a crack looks. A loop has no junction to be reached, and starts at its lowest.
    far, lowest = previous, index
    for _ in doublings:
        far, lowest = far[far], np.minimum(lowest, lowest[far])
    is_first |= ~is_first[far] & (lowest == index)
    far, rank = np.where(is_first, index, previous), (~is_first).astype(np.intp)
    for _ in doublings:
        far, rank = far[far], rank + rank[far]
    order = np.argsort(far * len(index) + rank)
    return order, is_first[order]


def _crossings(middle: Points, left: Points, labels: Integers, frame: Frame, logits: Floats) -> tuple[Points, Bools]:
    """The step from each crack to where its two labels' logits cross, and whether they do: a mask may have drawn it."""
    centres = middle + np.array([[0.5], [-0.5]]) * left
    y, x = frame.on_grid(centres.imag, centres.real, logits.shape[1:])
    values = interpolated(logits, labels.clip(max=len(logits) - 1)[:, None], y, x)  # [label, pixel, crack]
    at_left, at_right = values[0] - values[1]
    shift = -0.5 * (at_left + at_right) / np.maximum(at_left - at_right, 1e-9)
    placed = (labels != NO_LABEL).all(axis=0) & (at_left > at_right) & (np.abs(shift) <= 0.501)
    return np.where(placed, shift * left, 0), placed
