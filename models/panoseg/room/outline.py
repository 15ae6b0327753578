"""The floor's polygon: the walls in sight, joined at their corners and continued where they are hidden.

A point is the complex number x + iy.
"""

import math
from typing import NamedTuple

import numpy as np

from panoseg.outputs.arrays import Floats, Integers, Points
from panoseg.room.tracing import Wall
from panoseg.room.view import YAWS, towards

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
    joints = [_between(*pair, axis) for pair in zip(walls, walls[1:] + walls[:1], strict=True)]
    # Joints along the line of sight cannot cross anything. Each is replaced by the best one that does not either.
    chosen = [options[-1] for options in joints]
    for index, options in enumerate(joints):
        for chosen[index] in options:
            if is_simple(_simplified(np.concatenate(chosen))):
                break
    return _simplified(np.concatenate(chosen)[::-1])


def is_simple(corners: Points) -> bool:
    """Whether no two sides cross."""
    edges = sides(corners)
    to_start = corners - corners[:, None]
    straddles = cross(edges[:, None], to_start) * cross(edges[:, None], to_start + edges) < -1e-12
    return not (straddles & straddles.T).any()


def _between(left: Wall, right: Wall, axis: complex) -> list[list[complex]]:
    """Ways to lead from one wall to the next, best first. The last one follows the line of sight."""
    column = right.columns[0]
    yaw = np.array(YAWS[column] - _COLUMN / 2)
    ray, first, second = (complex(towards(np.array(angle))) for angle in (yaw, left.normal, right.normal))
    start, end = (ray * float(wall.distance(yaw)) for wall in (left, right))
    options = []
    sine = (first.conjugate() * second).imag
    if abs(sine) > 0.1:
        meeting = 1j * (right.offset * first - left.offset * second) / sine
        past = -np.angle(meeting / ray) / _COLUMN
        if -min(3, len(left.columns) / 2) < past < min(3, len(right.columns) / 2):
            options.append([meeting])
    if abs(start) < abs(end):
        options += _out_of_sight(start, end, first, axis, hidden_side=1)
    else:
        options += [path[::-1] for path in _out_of_sight(end, start, second, axis, hidden_side=-1)]
    return [*options, [start, end]]


def _out_of_sight(near: complex, far: complex, facing: complex, axis: complex, hidden_side: int) -> list[list[complex]]:
    """The least that a near wall can hide is one right angle behind it. Failing that, the angle is put in front."""
    step = (far - near) / axis
    bends = near + axis * step.real, near + axis * 1j * step.imag
    in_front, behind = sorted(bends, key=lambda bend: hidden_side * (bend / near).imag)
    path = [near, behind, far]
    if abs(((behind - near) / facing).real) < 1e-6:
        # That would lead back along the near wall, so the wall stands free and needs a thickness.
        thickness = facing * min(_PARTITION, ((far - near) / facing).real)
        path = [near, near + thickness, behind + thickness, far]
    return [path, [near, in_front, far]]


def _simplified(corners: Points) -> Points:
    """Without the corners at which the outline does not turn."""
    while len(corners) > 3:
        after = sides(corners)
        turn = np.abs(cross(np.roll(after, 1), after))
        if turn.min() > 1e-6:
            break
        corners = np.delete(corners, turn.argmin())
    return corners
