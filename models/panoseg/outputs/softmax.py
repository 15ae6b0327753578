"""The likeliest class of each pixel and its probability, in one pass over the logits."""

from typing import NamedTuple

import cv2
import numpy as np

from panoseg.outputs.arrays import Bytes, Floats

# Logits taken at a time: few enough to stay in the processor's cache from one step to the next.
_BLOCK = 1 << 18


class Softmax(NamedTuple):
    labels: Bytes
    """The arg max."""
    peak: Floats
    """Its probability."""
    log_sum: Floats
    """Any class's probability is exp(logit - log_sum)."""


def softmax(logits: Floats) -> Softmax:
    count, height, width = logits.shape
    labels, best, total = (np.empty((height, width), kind) for kind in (np.uint8, np.float32, np.float32))
    # np.argmax would first copy the logits with the classes innermost. The highest rank is the first best class.
    ranks = (255 - np.arange(count, dtype=np.uint8))[:, None, None]
    step = max(1, _BLOCK // (count * width))
    for top in range(0, height, step):
        rows = np.s_[top : top + step]
        below = logits[:, rows] - logits[:, rows].max(axis=0, out=best[rows])
        labels[rows] = 255 - ((below == 0).view(np.uint8) * ranks).max(axis=0)
        # OpenCV's exponential is several times as fast as NumPy's.
        total[rows] = cv2.exp(below.reshape(count, -1)).sum(axis=0).reshape(-1, width)
    return Softmax(labels, 1 / total, best + np.log(total))
