"""Move each boundary sideways onto the nearest clear edge in the photo, whatever its shape."""

from dataclasses import replace

import numpy as np

from panoseg.outputs.arrays import Bytes
from panoseg.outputs.edges.band import OFFSETS, gradients, strength
from panoseg.outputs.edges.curves import Curves

# How far the network's boundary usually is from the edge, in its pixels.
_SPREAD = 1.2
# A gradient of this strength is as likely to be an edge as to be noise or texture.
_FAINT = 10


def snap(curves: Curves, photo: Bytes) -> Curves:
    """The chains' ends move separately, so they no longer meet: `straighten` joins them again."""
    # Averaging along the boundary keeps an edge that runs with it, and cancels a texture.
    edge = strength(curves.averaged(gradients(photo, curves.frame, curves.points, curves.normals), (1,)))
    left, right = curves.leeway[..., None]
    score = edge * np.exp(-0.5 * (OFFSETS / _SPREAD) ** 2) * ((left >= OFFSETS) & (-right <= OFFSETS))
    score = curves.averaged(score, (1,))
    best = score.max(axis=1)
    near_best = np.maximum(score - 0.7 * best[:, None], 0)
    offset = near_best @ OFFSETS / near_best.sum(axis=1).clip(1e-6)

    trust = best**2 / (best**2 + _FAINT**2)
    offset = curves.averaged(trust * offset, (1,)) / curves.averaged(0.9 * trust + 0.1, (1,))
    snapped = curves.smoothed(curves.points + offset * curves.normals, (1,))
    return replace(curves, points=np.where(curves.movable[curves.chain], snapped, curves.points))
