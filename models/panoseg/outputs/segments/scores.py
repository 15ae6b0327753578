"""Which parts are objects that can be counted, and how likely each is to be what its label says."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.geometry.sphere import solid_angles
from panoseg.outputs.arrays import Bools, Floats, Integers

# A patch of 2° by 2°. The sphere holds about 10,000 of them, so the ids fit 16 bits.
_LEAST_SOLID_ANGLE = math.radians(2) ** 2
# A sliver is under 1° wide nearly everywhere.
_LEAST_CORE = 0.1


class Traits(NamedTuple):
    """By part."""

    solid_angle: Floats
    probability: Floats
    """The mean over its pixels of the probability of its class."""
    core: Floats
    """The share of it that is at least half a degree from its edge."""


def traits_of(parts: Integers, confidence: Floats) -> Traits:
    weights = np.broadcast_to(solid_angles(parts.shape).numpy(), parts.shape)
    reach = round(parts.shape[0] / 360)
    edges = cv2.morphologyEx(parts.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2 * reach + 1,) * 2, np.uint8))
    sizes, probable, inner = (
        np.bincount(parts.ravel(), (weights * one).ravel()) for one in (1, confidence, edges == 0)
    )
    return Traits(sizes.astype(float), probable / sizes.clip(1e-12), inner / sizes.clip(1e-12))


def calibrated(traits: Traits) -> Floats:
    return traits.probability


def countable(traits: Traits, scores: Floats) -> Bools:
    return (traits.solid_angle >= _LEAST_SOLID_ANGLE) & (traits.core >= _LEAST_CORE)
