"""Confusion matrices, and the scores that come from them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from panoseg_training.datasets import UNLABELLED
from panoseg_training.loop import distributed

Confusion = NDArray[np.int64]


def confusion(truth: NDArray[np.uint8], predicted: NDArray[np.uint8], classes: int) -> Confusion:
    """Pixel counts, [true class, predicted class]. Unlabelled pixels are left out."""
    known = truth != UNLABELLED
    pairs = truth[known].astype(np.intp) * classes + predicted[known]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


class Scores(BaseModel):
    """Scores in percent. A class that no label holds has no IoU, and counts in neither mean."""

    miou: float
    macc: float
    pixel_accuracy: float
    iou: dict[str, float | None]
    confusion: list[list[int]]

    @classmethod
    def of(cls, matrix: Confusion, classes: Sequence[str]) -> Self:
        hits, actual, predicted = matrix.diagonal(), matrix.sum(1), matrix.sum(0)
        present = actual > 0
        iou = 100 * hits / np.maximum(actual + predicted - hits, 1)
        recall = 100 * hits / np.maximum(actual, 1)
        count = max(present.sum(), 1)
        return cls(
            miou=iou.sum() / count,
            macc=recall.sum() / count,
            pixel_accuracy=100 * hits.sum() / max(actual.sum(), 1),
            iou={name: iou[index] if present[index] else None for index, name in enumerate(classes)},
            confusion=matrix.tolist(),
        )


class Scorer:
    """Adds up confusion matrices under any keys. Validation during training and evaluation both score with it."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self._totals: dict[Hashable, Confusion] = defaultdict(lambda: np.zeros((len(classes),) * 2, np.int64))

    def add(self, truth: NDArray[np.uint8], predicted: NDArray[np.uint8], key: Hashable = None) -> Confusion:
        matrix = confusion(truth, predicted, len(self.classes))
        self._totals[key] += matrix
        return matrix

    def total(self, key: Hashable = None) -> Confusion:
        """The sum over all processes, each of which must call this."""
        return np.asarray(np.sum(distributed.gather([self._totals[key]]), axis=0))
