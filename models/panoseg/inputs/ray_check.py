"""Telling distances along each ray from the other things that are saved as depth.

Rooms are mostly planes. On a plane, 1 / distance is linear in the ray, so three points of one column show whether they
lie on one. If another reading of the values flattens far more of the room than the plain one, it is the true one.
"""

import math
from collections.abc import Iterator

import numpy as np

from panoseg.errors import InputError
from panoseg.geometry.sphere import rays, rotation
from panoseg.inputs.source import Array

_NEEDED = "depth is the distance along each pixel's ray"
_GRID_ROWS = 64
# A longer arc bends further out of the noise, and a shorter one more often stays on one surface.
_ARC_DEGREES = 11
_CLEARLY_FLATTER = 3
_LEAST_SHARE = 0.2
_LEAST_ARCS = 200


def check_sign(values: Array) -> None:
    """A negative marker for "no reading" has one value, or a few. A coordinate has many."""
    step = max(1, len(values) // _GRID_ROWS)
    sample = values[::step, ::step]
    negative = sample[sample < 0]
    if negative.size > 0.2 * sample.size and len(np.unique(negative)) > 16:
        raise InputError(
            "depth",
            f"{negative.size / sample.size:.0%} of its values are negative, as in a coordinate along one axis; "
            f"{_NEEDED}, so export the length of each point's (x, y, z)",
        )


def check_along_rays(distances: Array) -> None:
    """Refuse a sphere [H, 2H] of values, 0 where missing, that clearly measure something else."""
    step = max(1, len(distances) // _GRID_ROWS)
    thinned = np.s_[step // 2 :: step, step // 2 :: step]
    values = distances[thinned]
    reach = max(1, round(_ARC_DEGREES / 180 * len(values)))
    known = (values[: -2 * reach] > 0) & (values[reach:-reach] > 0) & (values[2 * reach :] > 0)
    # One value throughout would pass for a perfect cube.
    if known.sum() < _LEAST_ARCS or np.mean(values[values > 0] == np.median(values[values > 0])) > 0.6:
        return
    twice_cosine = 2 * math.cos(math.pi * reach * step / len(distances))

    def bend(nearness: Array) -> Array:
        ends = nearness[: -2 * reach][known] + nearness[2 * reach :][known]
        relative: Array = np.abs(1 - twice_cosine * nearness[reach:-reach][known] / ends)
        return relative + 2e-4  # Rounding decides nothing.

    values = np.where(values > 0, values, 1).astype(np.float64)
    plain = bend(1 / values)
    verdicts = []
    for nearness, fault in _other_readings(values, rays((len(distances), distances.shape[1])).numpy()[thinned]):
        other = bend(nearness)
        wins, losses = np.mean(_CLEARLY_FLATTER * other < plain), np.mean(_CLEARLY_FLATTER * plain < other)
        if wins > max(_LEAST_SHARE, 2.5 * losses):
            verdicts.append((wins - losses, fault))
    if verdicts:
        raise InputError("depth", max(verdicts)[1])


def _other_readings(values: Array, directions: Array) -> Iterator[tuple[Array, str]]:
    """1 / distance under each mistake, and what to tell the user."""
    for yaw in (0, 45):
        yield (
            np.abs(directions @ rotation(yaw).numpy()).max(axis=-1) / values,
            f"its walls and floor are curved as in the z-buffers of a cube's faces; {_NEEDED}, so multiply each face "
            "by sqrt(1 + u² + v²), with u and v from -1 to 1, before stitching",
        )
    yield (
        np.hypot(directions[..., 0], directions[..., 1]) / values,
        f"it seems to hold horizontal distances; {_NEEDED}, so divide each row by the cosine of its pitch",
    )
    yield values, f"it seems to hold inverse depth (disparity); {_NEEDED}, so export 1 / value"
