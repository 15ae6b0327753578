"""A room's fabric: floor, ceiling, walls and what is built into them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from panoseg_training.render import shapes
from panoseg_training.render.materials import BLACK, LAMP, STEEL, WHITE, Material, garden
from panoseg_training.render.scene import Frame, centred
from panoseg_training.render.shapes import Span

_THICKNESS = 0.25
OVERLAP = (_THICKNESS, _THICKNESS)
DOOR_HEIGHT, DOOR_TRIM = 2.05, 0.08
_DAYLIGHT = np.array([0.94, 1.0, 1.1])
_LAMPLIGHT = np.array([1.15, 0.97, 0.75])
_BULB = [[0.12, 0, 0], [0, 0.12, 0]]


class Opening(NamedTuple):
    x: Span
    z: Span

    def shifted(self, x: float) -> Opening:
        return Opening((self.x[0] + x, self.x[1] + x), self.z)


def shell(room: Frame, width: float, length: float, height: float, floor: Material, ceiling: Material) -> list[Frame]:
    """Lay the floor and ceiling, and return a frame at the start of each wall, facing in."""
    room.named("floor").box((-1, width + 1), (-1, length + 1), (-1, 0), floor)
    room.named("ceiling").box((-1, width + 1), (-1, length + 1), (height, height + 1), ceiling)
    corners = [(0, 0), (width, 0), (width, length), (0, length)]
    return [room.at(x, y, yaw=-90 * side) for side, (x, y) in enumerate(corners)]


def wall(
    at: Frame, length: float, height: float, openings: list[Opening], paint: Material, overlap: Span = OVERLAP
) -> None:
    """`overlap` is how far the wall runs on past its two ends, so that no light leaks in at the corners."""
    at, start, depth = at.named("wall"), -overlap[0], (-_THICKNESS, 0)
    for x, z in [*sorted(openings), Opening((length + overlap[1], length + 4 * overlap[1]), (0, height))]:
        at.box((start, x[0]), depth, (-0.1, height + 0.1), paint)
        at.box(x, depth, (z[1], height + 0.1), paint)
        if z[0] > 0:
            at.box(x, depth, (-0.1, z[0]), paint)
        at.box((start, x[1] if z[0] > 0 else x[0]), (0, 0.015), (0, 0.1), WHITE)
        start = x[1]


def window(at: Frame, width: float, z: Span, frame: Material, daylight: float) -> Opening:
    at, span = at.named("window"), centred(width)
    outdoors = Material("3c5a2c 86a554 d5e2b0 f4f8fb c4dcf7", garden, glow=1.5, shift=float(7 * at.origin.sum()))
    at.box((span[0] - 0.01, span[1] + 0.01), (-0.2, -0.16), (z[0] - 0.01, z[1] + 0.01), outdoors)
    at.border(span, (-0.16, -0.09), z, 0.05, frame)
    edges = np.linspace(span[0] + 0.05, span[1] - 0.05, max(1, round(width / 0.7)) + 1)
    transom = z[1] - 0.28 * (z[1] - z[0])
    for left, right in pairwise(edges):
        at.border((left + 0.002, right - 0.002), (-0.16, -0.11), (z[0] + 0.05, transom - 0.002), 0.035, frame)
        at.border((left + 0.002, right - 0.002), (-0.16, -0.11), (transom + 0.002, z[1] - 0.05), 0.035, frame)
        at.box((left + 0.01, left + 0.025), (-0.11, -0.08), (transom - 0.5, transom - 0.38), STEEL)
    at.box((span[0] - 0.04, span[1] + 0.04), (-0.1, 0.06), (z[0] - 0.03, z[0] + 0.004), WHITE, 0.008)
    pane = [[width / 2 - 0.05, 0, 0], [0, 0, (z[1] - z[0]) / 2 - 0.05]]
    at.at(y=-0.085, z=sum(z) / 2).light(pane, [0, 1, 0], _DAYLIGHT * daylight * width * (z[1] - z[0]))
    return Opening(span, z)


def door(at: Frame, width: float, leaf: Material, trim: Material, panelled: bool) -> Opening:
    at, (left, right), top = at.named("door"), centred(width), DOOR_HEIGHT
    at.box((left - 0.01, right + 0.01), (-0.2, -0.09), (-0.1, top + 0.01), BLACK)
    at.box((left + 0.015, right - 0.015), (-0.09, -0.05), (0.01, top - 0.015), leaf)
    door_frame(at, width, -0.07, trim)
    if panelled:
        for x_span in ((left + 0.12, -0.05), (0.05, right - 0.12)):
            for z_span in ((0.2, 0.85), (1.05, 1.88)):
                at.border(x_span, (-0.05, -0.034), z_span, 0.025, leaf)
    at.box((right - 0.1, right - 0.06), (-0.05, -0.04), (0.92, 1.1), STEEL)
    at.add(shapes.rod((right - 0.08, -0.05, 1.05), (right - 0.08, 0.01, 1.05), 0.011), STEEL)
    at.box((right - 0.22, right - 0.07), (0, 0.02), (1.04, 1.062), STEEL, 0.01)
    at.named("clutter").box((right + 0.14, right + 0.22), (0, 0.012), (1.1, 1.18), WHITE, 0.005)
    return Opening((left, right), (0, top))


def door_frame(at: Frame, width: float, back: float, trim: Material) -> None:
    span, top = (-width / 2 - DOOR_TRIM, width / 2 + DOOR_TRIM), DOOR_HEIGHT + DOOR_TRIM
    at.named("door").border(span, (back, 0.02), (-0.1, top), 0.088, trim)


def column(at: Frame, width: float, depth: float, height: float, paint: Material) -> None:
    at.named("column").box(centred(width), (0, depth), (-0.1, height + 0.1), paint, 0.01)
    at.named("column").box(centred(width + 0.03), (-0.015, depth + 0.015), (0, 0.1), WHITE)


def beam(at: Frame, length: float, height: float, drop: float, paint: Material) -> None:
    """Across the room from this place on a wall."""
    at.at(yaw=-90).named("beam").box((-0.1, length + 0.1), centred(0.26), (height - drop, height + 0.1), paint, 0.008)


def panel_light(at: Frame, width: float, length: float, power: float) -> None:
    """With `at` on the ceiling, as for the pendant."""
    at.box(centred(width), centred(length), (-0.03, 0), WHITE)
    at.box(centred(width - 0.05), centred(length - 0.05), (-0.035, -0.03), Material("ffffff", glow=3))
    at.at(z=-0.04).light([[width / 2, 0, 0], [0, length / 2, 0]], [0, 0, -1], [power] * 3)


def pendant(at: Frame, drop: float, power: float) -> None:
    at.add(shapes.lathe([(0, -0.03), (0.05, -0.03), (0.05, 0)]), BLACK)
    at.add(shapes.rod((0, 0, 0), (0, 0, -drop), 0.005), BLACK)
    at = at.at(z=-drop - 0.14)
    at.add(shapes.lathe([(0.17 * np.sin(a), 0.14 * np.cos(a)) for a in np.linspace(0, np.pi, 12)]), LAMP)
    bulb(at.at(z=-0.02), power)


def bulb(at: Frame, power: float) -> None:
    at.light(_BULB, [0, 0, 0], _LAMPLIGHT * power)
