"""The majority vote: each of SAM's masks takes the label that most of its pixels have."""

import cv2
import numpy as np
from numpy.typing import NDArray

_UNPAINTED = 255


def vote(labels: NDArray[np.uint8], proposals: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Paint each mask [n, h, w], in order, with the most frequent of the `labels` [H, W] under it.

    Masks come largest first, so an object with its own mask is painted over the wall behind it. Votes are counted on
    the unrefined labels. 255 casts no vote and is never painted over.
    """
    ballots = resize_nearest(labels, proposals.shape[1:])
    painted = np.full_like(ballots, _UNPAINTED)
    for mask in proposals:
        votes = np.bincount(ballots[mask], minlength=256)[:_UNPAINTED]
        if votes.any():
            painted[mask] = votes.argmax()

    painted = resize_nearest(painted, labels.shape)
    if (scale := labels.shape[0] // ballots.shape[0]) > 1:
        # A median rounds off the blocks, and only ever picks a label that is there.
        painted = np.asarray(cv2.medianBlur(painted, 2 * scale + 1), np.uint8)
    return np.where((painted == _UNPAINTED) | (labels == _UNPAINTED), labels, painted)


def resize_nearest[Value: np.generic](values: NDArray[Value], size: tuple[int, ...]) -> NDArray[Value]:
    """Move ids or depths to another grid, without mixing them."""
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(size, values.shape, strict=True))
    return np.asarray(values.take(rows, axis=0).take(columns, axis=1))
