"""The segments of the level sphere, turned to a tilted photo's pose and cut to a partial one's frame."""

import cv2
import numpy as np

from panoseg.outputs.arrays import Bytes, Floats, Integers
from panoseg.outputs.frame import Frame, nearest
from panoseg.outputs.segments import Segments

_CORNERS = np.array([[0], [-1 - 1j], [1 - 1j], [-1 + 1j], [1 + 1j]]) / 2


def reframed(segments: Segments, logits: Floats, unrefined: Bytes, frame: Frame) -> Integers:
    """Each pixel takes the nearest segment, or at a boundary that the network drew, the one with the highest logit."""
    ids, around = segments.ids, np.ones((3, 3), np.uint8)
    if frame.is_level_sphere:
        return ids
    y, x = np.broadcast_arrays(*frame.centres_on_grid(ids.shape))
    by_network = cv2.erode((segments.classes[ids] == unrefined).view(np.uint8), around) > 0
    mixed = nearest(by_network & (cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, around) > 0), y, x)
    found, y, x = nearest(ids, y, x), y[mixed], x[mixed]

    # The nearest comes first, and so wins against another segment of its class.
    candidates = nearest(ids, y + _CORNERS.imag, x + _CORNERS.real)
    scores = interpolated(logits, segments.classes[candidates].clip(max=len(logits) - 1), y, x)
    found[mixed] = candidates[scores.argmax(axis=0), np.arange(len(y))]
    return found


def interpolated(logits: Floats, labels: Integers, y: Floats, x: Floats) -> Floats:
    """The logits of these labels at positions on their grid. The three arrays broadcast."""
    _, height, width = logits.shape
    top, left = np.floor(y - 0.5).astype(np.intp), np.floor(x - 0.5).astype(np.intp)
    down, right = y - 0.5 - top, x - 0.5 - left
    planes = labels.astype(np.intp) * height * width
    values: Floats = np.sum(
        [
            logits.take(planes + (row.clip(0, height - 1) * width + column % width)) * (row_share * column_share)
            for row, row_share in ((top, 1 - down), (top + 1, down))
            for column, column_share in ((left, 1 - right), (left + 1, right))
        ],
        axis=0,
    )
    return values
