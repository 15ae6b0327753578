"""The floor's polygon: the walls in sight, joined at their corners and continued where they are hidden.

A point is the complex number x + iy.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoseg.outputs.arrays import Floats, Integers
from panoseg.room.view import YAWS
from panoseg.room.walls import Wall

Points = NDArray[np.complex128]

_COLUMN = math.tau / len(YAWS)
# The thickness of a wall that stands free, in camera heights.
_PARTITION = 0.08


class Sight(NamedTuple):
    """What a ray from the camera meets first, for each of some yaws."""

    side: Integers
    """The index of the corner at which that side of the outline starts."""
    distance: Floats
    along: Floats
    """The distance from that corner."""


def towards(yaw: Floats) -> Points:
    return np.asarray(np.sin(yaw) + 1j * np.cos(yaw))


def cross(a: Points, b: Points) -> Floats:
    return np.asarray((np.conj(a) * b).imag)


def sides(corners: Points) -> Points:
    return np.roll(corners, -1) - corners


def area(corners: Points) -> float:
    return float(cross(corners, sides(corners)).sum() / 2)


def look(corners: Points, yaws: Floats) -> Sight:
    rays, edges = towards(yaws)[:, None], sides(corners)
    with np.errstate(divide="ignore", invalid="ignore"):
        distance, share = cross(corners, edges) / cross(rays, edges), cross(corners, rays) / cross(rays, edges)
    distance[~((distance > 0) & (share > -1e-9) & (share < 1 + 1e-9))] = np.inf
    first = np.arange(len(yaws)), distance.argmin(axis=1)
    return Sight(first[1], distance[first], share[first] * np.abs(edges)[first[1]])


def join(walls: list[Wall]) -> Points:
    """The corners, anticlockwise."""
    square = next((wall.normal for wall in walls if not wall.slanted), walls[0].normal)
    axis = complex(towards(np.array(square)))
    corners = [corner for pair in zip(walls, walls[1:] + walls[:1], strict=True) for corner in _between(*pair, axis)]
    return _simplified(np.array(corners[::-1]))


def _between(left: Wall, right: Wall, axis: complex) -> list[complex]:
    """The corners that lead from one wall to the next."""
    yaw = np.array(YAWS[right.columns[0]] - _COLUMN / 2)
    ray, first, second = (complex(towards(np.array(angle))) for angle in (yaw, left.normal, right.normal))
    sine = (first.conjugate() * second).imag
    if abs(sine) > 0.1:
        meeting = 1j * (right.offset * first - left.offset * second) / sine
        past = -np.angle(meeting / ray) / _COLUMN
        if -min(3, len(left.columns) / 2) < past < min(3, len(right.columns) / 2):
            return [meeting]

    # The nearer wall hides what joins the two. The least that can be there is one right angle behind it.
    start, end = (ray * float(wall.distance(yaw)) / axis for wall in (left, right))
    bends = complex(start.real, end.imag), complex(end.real, start.imag)
    left_is_nearer = abs(start) < abs(end)
    bend = max(bends, key=lambda point: (point * axis / ray).imag * (1 if left_is_nearer else -1))
    near, far, facing = (start, end, first / axis) if left_is_nearer else (end, start, second / axis)
    path = [near, bend, far]
    if abs(((bend - near) / facing).real) < 1e-6:
        # That would lead back along the near wall, so the wall stands free and needs a thickness.
        thickness = facing * min(_PARTITION, ((far - near) / facing).real)
        path = [near, near + thickness, bend + thickness, far]
    return [point * axis for point in (path if left_is_nearer else path[::-1])]


def _simplified(corners: Points) -> Points:
    """Without the corners at which the outline does not turn."""
    while len(corners) > 3:
        after = sides(corners)
        turn = np.abs(cross(np.roll(after, 1), after))
        if turn.min() > 1e-6:
            break
        corners = np.delete(corners, turn.argmin())
    return corners
