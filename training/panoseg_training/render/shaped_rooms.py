"""The rooms of `render --shaped`: floors of several shapes, with the true plan against which a survey is measured."""

from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel

from panoseg.room import schema
from panoseg.room.outline import area, look, sides
from panoseg_training.render import building, furniture
from panoseg_training.render import materials as m
from panoseg_training.render.building import DOOR_HEIGHT, DOOR_TRIM, Opening
from panoseg_training.render.layout import Room
from panoseg_training.render.scene import Frame, centred
from panoseg_training.render.shapes import Array, Span

SHAPES = ("box", "L", "T", "U", "corridor", "slanted")
# The camera stands where a surveyor would put it: clear of the walls, and in sight of nearly all of the floor.
_CLEARANCE, _LEAST_IN_SIGHT = 0.6, 0.9


class TruePlan(BaseModel):
    """The fields mean what they do in a reply's `room`."""

    shape: str
    camera_height_m: float
    height_m: float
    outline_m: list[schema.Point]
    openings: list[schema.Opening]


class ShapedRoom(Room):
    def plan(self) -> tuple[Array, Array]:
        self.shape = self.pick(SHAPES)
        self.openings: list[schema.Opening] = []
        self.has_neighbour = False
        sizes = ((1.5, 6), (2.3, 11)) if self.shape == "corridor" else ((3.6, 4), (6.5, 8))
        while True:
            size = self.rng.uniform(*sizes)
            self.corners = self.outline() * size
            for spot in self.rng.uniform(0, size, (40, 2)):
                if self.inside_by(spot) > _CLEARANCE and self.share_in_sight(spot) > _LEAST_IN_SIGHT:
                    return np.append(size, self.rng.uniform(2.4, 3.3)), np.append(spot, self.rng.uniform(1.2, 1.7))

    def outline(self) -> Array:
        """The corners in a unit square, anticlockwise. The shapes differ in what is cut from its lower side."""
        left, right, y = self.rng.uniform((0.22, 0.22, 0.25), (0.4, 0.4, 0.5))
        right = 1 - right
        lower_side: dict[str, list[Span]] = {
            "L": [(0, y), (1.3 * left, y), (1.3 * left, 0), (1, 0)],
            "T": [(0, y), (left, y), (left, 0), (right, 0), (right, y), (1, y)],
            "U": [(0, 0), (left, 0), (left, y / 2), (right, y / 2), (right, 0), (1, 0)],
            "slanted": self.pick([[(0, y), (1.3 * left, 0), (1, 0)], [(0, 0.8 * y), (1, 0)]]),
        }
        return np.array([*lower_side.get(self.shape, [(0, 0), (1, 0)]), (1, 1), (0, 1)], float)

    def inside_by(self, point: Array) -> float:
        """The distance to the nearest wall, which is negative outside the room."""
        return cv2.pointPolygonTest(self.corners.astype(np.float32), point.tolist(), measureDist=True)

    def share_in_sight(self, spot: Array) -> float:
        corners = (self.corners - spot) @ (1, 1j)
        reach = look(corners, np.linspace(0, 2 * np.pi, 360, endpoint=False)).distance
        return float(np.pi * np.mean(reach**2) / area(corners))

    def in_plan(self, at: Frame, x: float = 0, y: float = 0) -> Array:
        position: Array = ((at.at(x, y).origin - self.frame.origin) @ self.frame.matrix)[:2]
        return position

    def claim(self, at: Frame, x: Span, y: Span) -> bool:
        points = [self.in_plan(at, a, b) for a in np.linspace(*x, 4) for b in np.linspace(*y, 4)]
        return all(self.inside_by(point) > -0.01 for point in points) and super().claim(at, x, y)

    def enclose(self, walls: list[Frame]) -> None:
        self.scatter(attempts=4)
        edges = sides(self.corners @ (1, 1j))
        # Where the outline turns right, a wall that ran on past the corner would stand in the room.
        overlaps = np.where((edges / np.roll(edges, 1)).imag > 0, building.OVERLAP[0], -0.002)
        for side in self.rng.permutation(len(edges)):
            x, y = self.corners[side]
            wall = self.frame.at(x, y, yaw=-np.angle(edges[side], deg=True))
            self.line_wall(wall, abs(edges[side]), (overlaps[side], overlaps[(side + 1) % len(edges)]))

    def places_for_lamps(self) -> Iterator[Frame]:
        for y in np.arange(1, self.length - 0.6, 2.2):
            places = (x for x in self.width * self.rng.uniform(0.15, 0.85, 20) if self.inside_by(np.r_[x, y]) > 0.5)
            if x := next(places, None):
                yield self.frame.at(x, y, self.height)

    def door(self, at: Frame, width: float) -> Opening | None:
        behind = self.in_plan(at, y=-0.1)
        on_the_outside = not (np.all(behind > 0) and np.all(behind < (self.width, self.length)))
        if on_the_outside and self.shape != "slanted" and not self.has_neighbour and self.rng.random() < 0.5:
            opening: Opening | None = self.open_door(at, self.rng.uniform(0.75, 0.95))
        else:
            opening = super().door(at, width)
        if opening:
            self.record("door", at, (opening.x[0] - DOOR_TRIM, opening.x[1] + DOOR_TRIM), (0, DOOR_HEIGHT + DOOR_TRIM))
        return opening

    def open_door(self, at: Frame, width: float) -> Opening:
        """A door that stands open into a furnished room next door."""
        self.has_neighbour = True
        across, deep = self.rng.uniform(2.5, 4.5, 2)
        room = at.at(across / 2, -0.25, yaw=180)
        room.named("floor").box((0, across), (0, deep), (-1, 0.001), self.timber())
        room.named("ceiling").box((0, across), (0, deep), (self.height - 0.001, self.height + 1), m.WHITE)
        paint = self.plaster()
        for x, y, yaw, length in ((across, 0, -90, deep), (across, deep, 180, across), (0, deep, 90, deep)):
            building.wall(room.at(x, y, yaw=yaw), length, self.height, [], paint, overlap=(0.01, 0.01))
        for start in (0, (across + width) / 2 + 0.05):
            room.named("wall").box((start, start + (across - width) / 2 - 0.05), (-0.04, 0), (0, self.height), paint)
        furniture.sofa(room.at(across / 2, deep, yaw=180), 2, self.cloth(), self.legs, [])
        building.pendant(room.at(across / 2, deep / 2, self.height), 0.2, 1)
        building.door_frame(at, width, -0.27, m.WHITE)
        leaf = at.at(width / 2, -0.27, yaw=self.rng.uniform(50, 95)).named("door")
        leaf.box((0, width), centred(0.04), (0.01, DOOR_HEIGHT), self.veneer())
        return Opening(centred(width), (0, DOOR_HEIGHT))

    def window(self, at: Frame, width: float) -> Opening | None:
        if opening := super().window(at, width):
            self.record("window", at, *opening)
        return opening

    def record(self, label: Literal["door", "window"], at: Frame, x: Span, z: Span) -> None:
        start, end = (at.at(along).origin[:2].tolist() for along in x)
        self.openings.append(
            schema.Opening(label=label, instance=None, start_m=start, end_m=end, bottom_m=z[0], top_m=z[1])
        )

    def true_plan(self) -> TruePlan:
        """The openings are known once the room is furnished."""
        return TruePlan(
            shape=self.shape,
            camera_height_m=-self.frame.origin[2],
            height_m=self.height,
            outline_m=[self.frame.at(x, y).origin[:2].tolist() for x, y in self.corners],
            openings=self.openings,
        )
