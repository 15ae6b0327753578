"""The rooms of `render --odd`, from which a network that reads depth learns what depth can and cannot tell.

They range from corridors to halls. Doors, windows and boards are often flush with the wall, and a heap of boxes may
be any piece of furniture.
"""

from dataclasses import replace

import numpy as np

from panoseg_training.render import building, clutter, shapes
from panoseg_training.render import materials as m
from panoseg_training.render.building import Opening
from panoseg_training.render.layout import Room
from panoseg_training.render.scene import Frame, centred
from panoseg_training.render.shapes import Array, Span

# The least and the most width, length and height: a small room, a middling one, a corridor and a hall.
_KINDS = [
    ((2.5, 2.8, 2.3), (4.5, 5.5, 3.0)),
    ((3.5, 4, 2.4), (7, 9, 3.8)),
    ((3.5, 4, 2.4), (7, 9, 3.8)),
    ((2.45, 6, 2.3), (3, 16, 3.4)),
    ((6, 7, 2.7), (11, 14, 5.5)),
]
_FLUSH = (0, 0.002)


class DepthRoom(Room):
    def plan(self) -> tuple[Array, Array]:
        size = self.rng.uniform(*self.pick(_KINDS))
        return size, self.rng.uniform((0.6, 0.6, 0.95), (size[0] - 0.6, size[1] - 0.6, 1.9))

    def lean(self) -> float:
        return self.pick([0, self.rng.normal(0, 4)])

    def furnish(self) -> Frame:
        for build in (self.partition, self.stairs, self.bed):
            if self.rng.random() < 0.3:
                build(self.anywhere())
        for _ in range(self.rng.integers(0, 2 + self.width * self.length / 8)):
            self.pick([self.stranger, self.stranger, self.dining_set, self.loose_chair, self.post])(self.anywhere())
        if self.rng.random() < 0.25:
            self.sofa(self.anywhere(), 2.4)
        super().furnish()
        self.overhead()
        return self.frame

    def anywhere(self) -> Frame:
        """A place that is not at the camera."""
        while True:
            x, y = self.rng.uniform(0.2, (self.width - 0.2, self.length - 0.2))
            place = self.frame.at(x, y, yaw=self.pick([0, 90, 180, 270, self.rng.uniform(0, 360)]))
            if np.hypot(*place.origin[:2]) > 1.3:
                return place

    def stretched(self, at: Frame) -> Frame:
        return replace(at, matrix=at.matrix * self.rng.uniform(0.8, 1.25, 3))

    def slab(self, at: Frame, label: str, x: Span, y: Span, z: Span) -> None:
        at.named(label).box(x, y, z, self.veneer())

    def door(self, at: Frame, width: float) -> Opening | None:
        span, top, kind = centred(width - self.rng.uniform(0.1, 0.6)), self.rng.uniform(1.95, 2.25), self.rng.random()
        if kind < 0.35:
            self.slab(at, "door", span, _FLUSH, (0, top))
            return None
        if kind < 0.65:
            return super().door(at, width)
        # A way through to another room, with or without a door that stands open.
        beyond, wide = -self.rng.uniform(1.3, 5), centred(self.rng.uniform(2, 6))
        self.slab(at, "floor", wide, (beyond, -0.3), (-1, 0))
        self.slab(at, "ceiling", wide, (beyond, -0.3), (self.height, self.height + 1))
        self.slab(at, "wall", wide, (beyond - 0.1, beyond), (0, self.height))
        for side in wide:
            self.slab(at, "wall", (side, 1.05 * side), (beyond, -0.3), (0, self.height))
        if kind < 0.87:
            at.named("door").border((span[0] - 0.06, span[1] + 0.06), (-0.27, 0.02), (-0.1, top + 0.06), 0.07, m.WHITE)
            self.slab(at.at(span[0], yaw=self.rng.uniform(-110, 110)), "door", (0, 0.8), centred(0.04), (0, top))
        return Opening(span, (0, top))

    def window(self, at: Frame, width: float) -> Opening | None:
        span, kind = centred(width - 0.1), self.rng.random()
        z = (self.rng.uniform(0.05, 1.3), self.rng.uniform(1.9, self.height - 0.1))
        if kind < 0.3:
            self.slab(at, "window", span, _FLUSH, z)
            return None
        if kind < 0.65:
            return super().window(at, width)
        # The sensor sees through the glass.
        far = -self.rng.uniform(0.3, 4)
        at.named("window").border(
            (span[0] - 0.05, span[1] + 0.05), (far, -0.1), (z[0] - 0.05, z[1] + 0.05), 0.1, m.WHITE
        )
        self.slab(at, "window", span, (far - 0.1, far), z)
        return Opening(span, z)

    def board(self, at: Frame, width: float) -> None:
        z = (self.rng.uniform(0.8, 1.4), self.rng.uniform(1.8, 2.25))
        depth = self.pick([_FLUSH, (0, self.rng.uniform(0.01, 0.06))])
        self.slab(at, self.pick(["board", "clutter"]), centred(self.rng.uniform(0.4, width)), depth, z)

    def bookcase(self, at: Frame, width: float) -> None:
        if self.rng.random() < 0.55:
            return super().bookcase(self.stretched(at), width)
        label, top = self.pick(["bookcase", "bookcase", "clutter"]), self.rng.uniform(1.2, self.height)
        return self.slab(at, label, centred(width), (0, self.pick([0.002, 0.35, 0.5, 0.6])), (0, top))

    def cabinet(self, at: Frame, width: float) -> None:
        label, top = self.pick(["bookcase", "bookcase", "table", "clutter"]), self.rng.uniform(0.45, 1.1)
        self.slab(at, label, centred(width), (0, self.rng.uniform(0.35, 0.7)), (0, top))
        self.heap(at.at(y=0.25, z=top), "clutter", np.array([width, 0.35, 0.4]), self.rng.integers(4))
        if self.rng.random() < 0.4:
            self.slab(at, "bookcase", centred(width), (0, 0.35), (1.45, 2.2))

    def sofa(self, at: Frame, width: float) -> None:
        super().sofa(self.stretched(at), width)

    def desk(self, at: Frame, width: float) -> None:
        super().desk(at, width)
        self.heap(at.at(y=0.35, z=0.75), "clutter", np.array([width, 0.5, 0.3]), self.rng.integers(6))

    def chair(self, at: Frame) -> None:
        if self.rng.random() < 0.7:
            return super().chair(self.stretched(at))
        wide, seat, back = self.rng.uniform((0.38, 0.38, 0.5), (0.75, 0.7, 1.1))
        self.slab(at, "chair", centred(wide), centred(wide), (self.pick([0.05, seat - 0.06]), seat))
        self.slab(at, "chair", centred(wide), (-wide / 2, -wide / 2 + 0.1), (seat, max(back, seat + 0.01)))
        return self.slab(at, "chair", centred(0.06), centred(0.06), (0, seat))

    def ornament(self, at: Frame, width: float) -> None:
        if self.rng.random() < 0.3:
            clutter.curtains(at, 0, self.height - 0.15, self.cloth())
        else:
            size = self.rng.uniform((0.2, 0.1, 0.2), (width, 0.5, 1.2))
            self.heap(at.at(y=size[1] / 2, z=self.pick([0, 0, 1.1])), "clutter", size, self.rng.integers(1, 6))

    def stranger(self, at: Frame) -> None:
        label = self.pick(["clutter", "clutter", "clutter", "chair", "sofa", "table", "bookcase"])
        size = self.rng.uniform((0.3, 0.3, 0.4), (1.8, 0.9, 1.9 if label in ("clutter", "bookcase") else 1))
        if self.claim(at, centred(size[0]), centred(size[1])):
            self.heap(at, label, size, self.rng.integers(2, 10))

    def heap(self, at: Frame, label: str, size: Array, count: int | np.integer) -> None:
        for index in range(count):
            low, high = self.rng.uniform(0, 0.7, 3), self.rng.uniform(0.05, 0.7, 3)
            low[2] *= index > 0
            x, y, z = (np.stack([low, np.minimum(low + high, 1)]) * size - size * (0.5, 0.5, 0)).T
            at.named(label).box(x, y, z, self.cloth(), self.pick([0, 0, 0.05, 0.2]))

    def partition(self, at: Frame) -> None:
        span = centred(self.rng.uniform(1, 4))
        if self.claim(at, span, centred(0.2)):
            label = self.pick(["wall", "wall", "wall", "wall", "window", "clutter"])
            self.slab(at, label, span, centred(0.14), (0, self.pick([self.height, self.height, 1.1, 1.7])))

    def post(self, at: Frame) -> None:
        radius = self.rng.uniform(0.06, 0.35)
        if self.rng.random() < 0.5 and self.claim(at, centred(2 * radius), centred(2 * radius)):
            profile = [(radius, 0), (radius, self.height)]
            at.named("column").add(shapes.lathe(profile, sides=self.pick([4, 24])), self.paint)

    def stairs(self, at: Frame) -> None:
        steps = int(self.rng.integers(3, 12))
        if self.claim(at, centred(1), (0, 0.27 * steps)):
            for step in range(steps):
                self.slab(at, "clutter", centred(1), (0.27 * step, 0.27 * steps), (0.18 * step, 0.18 * step + 0.18))

    def bed(self, at: Frame) -> None:
        span = centred(self.rng.uniform(0.9, 1.8))
        if self.claim(at, span, centred(2)):
            at.named("clutter").box(span, centred(2), (0.15, self.rng.uniform(0.45, 0.8)), self.cloth(), 0.08)
            self.slab(at, "clutter", span, (-1.05, -1), (0, 1.1))

    def overhead(self) -> None:
        """Sloped and dropped ceilings, ducts and thin beams, all above the camera."""
        top, along = self.frame.at(z=self.height), (-1, self.length + 1)
        room = self.height - 2.05
        if self.rng.random() < 0.2:
            slope = top.at(z=-self.rng.uniform(0.3, 1) * room, pitch=self.rng.uniform(8, 40))
            self.slab(slope, "ceiling", (-1, self.width + 1), (-1, 20), (0, 0.1))
        for _ in range(self.rng.choice([0, 0, 1, 2, 5])):
            x, wide, drop = self.rng.uniform((0, 0.08, 0.1), (self.width, 0.5, min(room, 0.6)))
            label = self.pick(["beam", "beam", "ceiling", "clutter"])
            if label == "clutter":
                top.named(label).add(shapes.rod((x, -1, -drop), (x, along[1], -drop), min(wide, drop) / 2), m.STEEL)
            else:
                self.slab(top, label, (x, x + wide * (4 if label == "ceiling" else 1)), along, (-drop, 0.1))
        for _ in range(self.rng.integers(4)):
            building.panel_light(self.anywhere().at(z=self.height - self.pick([0, 0.2])), 1.2, 0.25, 1)
