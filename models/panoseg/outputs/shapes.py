"""A mask's size, centre and extent on the sphere, from its runs down the columns."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from panoseg.outputs.arrays import Floats, Points
from panoseg.outputs.frame import Frame
from panoseg.outputs.runs import Runs


class _Integrals(NamedTuple):
    """Looked up by row or column, which is far quicker than a sine for each run."""

    area: Floats
    outward: Floats
    upward: Floats
    heading: Points


@lru_cache(maxsize=8)
def _integrals(frame: Frame) -> _Integrals:
    """The integrals of cos, cos² and sin·cos over the pitch down to each row's edge, and each column's heading."""
    pitch = np.radians(frame.pitch(np.arange(frame.size[0] + 1)))
    heading = np.exp(1j * np.radians(frame.yaw(np.arange(frame.size[1]) + 0.5)))
    return _Integrals(-np.sin(pitch), -pitch / 2 - np.sin(2 * pitch) / 4, -(np.sin(pitch) ** 2) / 2, heading)


def _over(runs: Runs, integral: Floats) -> Floats:
    return integral.take(runs.end) - integral.take(runs.start)


def solid_angle(runs: Runs, frame: Frame) -> float:
    return float(_over(runs, _integrals(frame).area).sum()) * math.radians(frame.pixel_angles[1])


def bounding_box(runs: Runs) -> tuple[int, int, int, int]:
    left, top = int(runs.line[0]), int(runs.start.min())
    return left, top, int(runs.line[-1]) + 1 - left, int(runs.end.max()) - top


def centre(runs: Runs, frame: Frame) -> tuple[float, float]:
    """The yaw and pitch of the mean direction."""
    integrals = _integrals(frame)
    outward, upward = _over(runs, integrals.outward), float(_over(runs, integrals.upward).sum())
    flat = complex(np.sum(outward * integrals.heading.take(runs.line)))
    # Walls all round the camera cancel out, and their mean points at a pole: keep their own pitch instead.
    surrounds = math.hypot(abs(flat), upward) < _over(runs, integrals.area).sum() / 2
    pitch = math.atan2(upward, float(outward.sum()) if surrounds else abs(flat))
    yaw = round(math.degrees(math.atan2(flat.imag, flat.real)), 2)
    return 180.0 if yaw == -180 else yaw, round(math.degrees(pitch), 2)


def yaw_range(runs: Runs, frame: Frame) -> tuple[float, float]:
    """The left and right edges, which leave out the widest gap in the circle."""
    columns = runs.line
    gaps = np.diff(columns, prepend=columns[-1] - round(360 / frame.pixel_angles[1]))
    first = gaps.argmax()
    return degree_pair(frame.yaw(np.array([columns[first], columns[first - 1] + 1])))


def pitch_range(runs: Runs, frame: Frame) -> tuple[float, float]:
    return degree_pair(frame.pitch(np.array([runs.end.max(), runs.start.min()])))


def degree_pair(angles: Floats) -> tuple[float, float]:
    first, second = angles.round(2).tolist()
    return first, second
