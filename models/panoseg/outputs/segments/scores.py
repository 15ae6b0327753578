"""Which parts are objects that can be counted, and how likely each is to be what its label says."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from panoseg.geometry.sphere import solid_angles
from panoseg.outputs.arrays import Bools, Floats, Integers

# A patch of 2° by 2°. The sphere holds about 10,000 of them, so the ids fit 16 bits.
_LEAST_SOLID_ANGLE = math.radians(2) ** 2
# A sliver is under 1° wide nearly everywhere: less than this share of it is half a degree from its edge.
_LEAST_CORE = 0.1

LEAST_SCORE = 0.4
"""The calibrated score below which a part is left out. With it, the counts of objects came closest to the labels'."""


def assess(parts: Integers, confidence: Floats) -> tuple[Floats, Floats, Bools]:
    """For each part: its solid angle, its mean `confidence`, and whether it is neither a speck nor a sliver."""
    weights = np.broadcast_to(solid_angles(parts.shape).numpy(), parts.shape)
    side = 2 * round(parts.shape[0] / 360) + 1
    core = cv2.morphologyEx(parts.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8)) == 0
    sizes, confident, inner = (np.bincount(parts.ravel(), (weights * one).ravel()) for one in (1, confidence, core))
    substantial = (sizes >= _LEAST_SOLID_ANGLE) & (inner >= _LEAST_CORE * sizes)
    return sizes.astype(float), confident / sizes.clip(1e-12), substantial


def calibrated(probability: Floats, labels: Integers, classes: Sequence[str], offsets: Mapping[str, float]) -> Floats:
    """From parts' mean probabilities, the chance that over half of the pixels of each really are of its class."""
    odds = np.exp([offsets.get(name, 0) for name in classes]).take(labels, mode="clip")
    return np.asarray(odds * probability / (odds * probability + 1 - probability))
