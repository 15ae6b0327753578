"""Random rooms: a plan, finishes and furniture drawn from a seed."""

from collections.abc import Iterator, Sequence

import numpy as np

from panoseg_training.render import building, clutter, furniture
from panoseg_training.render import materials as m
from panoseg_training.render.building import Opening
from panoseg_training.render.materials import Material
from panoseg_training.render.scene import Frame, centred
from panoseg_training.render.shapes import Array, Span

_CAMERA_CLEARANCE = 0.4


class Room:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        (self.width, self.length, self.height), (x, y, z) = self.plan()
        self.frame = Frame().at(yaw=rng.uniform(0, 360), pitch=self.lean()).at(-x, -y, -z)
        self.taken: list[Array] = []
        self.claim(self.frame.at(x, y), centred(2 * _CAMERA_CLEARANCE), centred(2 * _CAMERA_CLEARANCE))
        self.paint = self.plaster()
        self.seat, self.legs, self.top = self.cloth(), self.pick([self.timber(), m.BLACK, m.STEEL]), self.veneer()
        self.is_office = rng.random() < 0.5

    def plan(self) -> tuple[Array, Array]:
        """The room's width, length and height, and the camera's place in it."""
        width, length, _ = size = self.rng.uniform((3.2, 3.8, 2.5), (6.5, 8, 3.4))
        return size, self.rng.uniform((0.25 * width, 0.25 * length, 1.2), (0.75 * width, 0.75 * length, 1.7))

    def lean(self) -> float:
        """How far the camera is from level, in degrees."""
        return 0

    def furnish(self) -> Frame:
        floor = self.pick(
            [
                Material(self.pick(m.TIMBERS), m.planks, gloss=0.7),
                Material(f"55524e {self.pick(m.PAINTS)}", m.tiles, gloss=1),
                self.cloth(),
            ]
        )
        ceiling = self.pick([Material("efeeea"), Material("8a8a88 e4e4e0 f0f0ec", m.tiles), self.paint])
        walls = building.shell(self.frame, self.width, self.length, self.height, floor, ceiling)
        self.enclose(walls)
        self.scatter(attempts=5)
        if self.rng.random() < 0.45:
            paint, drop = self.pick([self.paint, ceiling, self.timber()]), self.rng.uniform(0.15, 0.4)
            for y in np.arange(self.rng.uniform(0.1, 2.5), self.length, self.rng.uniform(1.5, 4)):
                building.beam(walls[1].at(y), self.width, self.height, drop, paint)
        for place in self.places_for_lamps():
            if self.is_office:
                building.panel_light(place, self.pick([0.6, 1.2]), self.pick([0.3, 0.6]), self.rng.uniform(2, 5))
            else:
                building.pendant(place, self.rng.uniform(0.2, max(0.2, self.height - 2.25)), self.rng.uniform(0.5, 1.5))
        return self.frame

    def enclose(self, walls: list[Frame]) -> None:
        """Build the walls with what stands along them. `walls` are the four sides of the plan's rectangle."""
        if self.rng.random() < 0.3:
            x, y = self.rng.uniform(0.6, 0.4 * self.width, 2)
            if self.claim(self.frame, (0, x), (0, y)):
                self.frame.named("wall").box((-0.1, x), (-0.1, y), (-0.1, self.height + 0.1), self.paint)
        self.scatter(attempts=4)
        for side in self.rng.permutation(4):
            self.line_wall(walls[side], (self.width, self.length)[side % 2])

    def places_for_lamps(self) -> Iterator[Frame]:
        for y in np.arange(1.2, self.length - 0.6, 2.4):
            yield self.frame.at(self.width * self.rng.uniform(0.35, 0.65), y, self.height)

    def scatter(self, attempts: int) -> None:
        for x, y in self.rng.uniform(1.2, np.maximum((self.width - 1.2, self.length - 1.2), 1.2), (attempts, 2)):
            place = self.frame.at(x, y, yaw=self.pick([0, 90]) + self.rng.normal(0, 6))
            self.pick([self.dining_set, self.dining_set, self.loose_chair, self.pillar])(place)

    def line_wall(self, wall: Frame, length: float, overlap: Span = building.OVERLAP) -> None:
        """Walk along a wall, giving each stretch to something that fits there."""
        openings: list[Opening] = []
        stretches = [(self.door, 1.35), (self.window, 1.3), (self.window, 2.2), (self.board, 1.8), (self.pilaster, 0.5)]
        stretches += [(self.bookcase, 0.9), (self.bookcase, 1.6), (self.sofa, 1.7), (self.sofa, 2.4), (self.desk, 1.5)]
        stretches += [(self.door, 1.35), (self.cabinet, 1.1), (self.ornament, 0.8)]
        x = self.rng.uniform(0.05, 0.5)
        while fitting := [(build, width) for build, width in stretches if x + width < length]:
            build, width = self.pick(fitting)
            depth = {self.sofa: furniture.SOFA_DEPTH, self.desk: 1.3, self.board: 0.1, self.window: 0.2}.get(build, 0.5)
            if self.claim(wall, (x, x + width), (0, depth)):
                if opening := build(wall.at(x + width / 2), width):
                    openings.append(opening.shifted(x + width / 2))
                x += width
            x += self.rng.uniform(0.05, 0.6)
        accent = self.pick([self.plaster(), Material("b9b2a6 7c4534 b5765a", m.bricks)])
        building.wall(wall, length, self.height, openings, accent if self.rng.random() < 0.2 else self.paint, overlap)

    def claim(self, at: Frame, x: Span, y: Span) -> bool:
        """Reserve a rectangle of floor, if it is free."""
        corners = (np.array([(a, b, 0) for a in x for b in y]) @ at.matrix.T + at.origin) @ self.frame.matrix
        low, high = corners[:, :2].min(0), corners[:, :2].max(0)
        free = not any((low < other[1]).all() and (high > other[0]).all() for other in self.taken)
        if free:
            self.taken.append(np.stack([low, high]))
        return free

    def door(self, at: Frame, width: float) -> Opening | None:
        leaf = self.pick([m.WHITE, Material(self.pick(m.TIMBERS), m.upright_wood, 0.5), Material(self.pick(m.DYES))])
        trim = self.pick([leaf, m.WHITE])
        return building.door(at, width - self.rng.uniform(0.45, 0.55), leaf, trim, self.rng.random() < 0.5)

    def window(self, at: Frame, width: float) -> Opening | None:
        sill, top = self.rng.uniform((0.4, 2), (1.1, self.height - 0.25))
        if width > 2 and not self.is_office:
            width -= 0.7
            clutter.curtains(at, width - 0.1, top + 0.12, self.cloth())
        if sill > 0.8:
            clutter.radiator(at, 0.6 * width)
        frame = self.pick([m.WHITE, m.WHITE, m.BLACK, self.timber()])
        return building.window(at, width - 0.1, (sill, top), frame, self.rng.uniform(0.5, 2.5))

    def board(self, at: Frame, width: float) -> None:
        colours = self.pick(["27408b f2f3f2", "222222 f2f3f2", "e0e0d8 2c4436"])
        furniture.board(at, width - self.rng.uniform(0.05, 0.6), colours)

    def pilaster(self, at: Frame, width: float) -> None:
        building.column(at, width - self.rng.uniform(0.03, 0.15), self.rng.uniform(0.15, 0.45), self.height, self.paint)

    def bookcase(self, at: Frame, width: float) -> None:
        furniture.bookcase(at, width, int(self.rng.integers(3, 7)), self.veneer(), self.rng)

    def sofa(self, at: Frame, width: float) -> None:
        pillows = [self.cloth() for _ in range(self.rng.integers(3))]
        furniture.sofa(at, 3 if width > furniture.sofa_width(3) else 2, self.cloth(), self.legs, pillows)
        self.picture(at)
        if self.claim(at, centred(1.1), (1.2, 1.8)):
            furniture.table(at.at(y=1.5), 1.1, 0.6, 0.42, self.top, self.legs)
            clutter.pile_of_books(at.at(0.2, 1.5, 0.42), self.rng)

    def desk(self, at: Frame, width: float) -> None:
        furniture.table(at.at(y=0.38), width, 0.7, furniture.TABLE_HEIGHT, self.top, self.legs)
        clutter.screen(at.at(0.1, 0.2, furniture.TABLE_HEIGHT), self.rng.uniform(0.45, 0.7))
        clutter.pile_of_books(at.at(-0.5, 0.4, furniture.TABLE_HEIGHT), self.rng)
        furniture.office_chair(at.at(y=0.95, yaw=self.rng.normal(180, 35)), self.seat)

    def cabinet(self, at: Frame, width: float) -> None:
        height = self.rng.uniform(0.5, 1.2)
        clutter.cabinet(at, width, height, self.veneer())
        clutter.vase(at.at(0.3, 0.2, height), 0.3, Material(self.pick(m.DYES), gloss=1))

    def ornament(self, at: Frame, width: float) -> None:
        if self.rng.random() < 0.6:
            clutter.plant(at.at(y=0.3), self.rng.uniform(0.7, 2 * width), Material(self.pick(m.DYES)), self.rng)
        else:
            clutter.floor_lamp(at.at(y=0.28), self.rng.uniform(0.1, 0.3))

    def picture(self, at: Frame) -> None:
        width, height = self.rng.uniform((0.5, 0.45), (1.3, 0.9))
        clutter.picture(at.at(z=1.65), width, height, " ".join(self.rng.choice(m.DYES, 4)), self.legs)

    def dining_set(self, at: Frame) -> None:
        places = int(self.rng.integers(1, 4))
        width = 0.6 * places + 0.3
        if not self.claim(at, centred(width), centred(1.7)):
            return
        if places == 1:
            furniture.round_table(at, 0.45, furniture.TABLE_HEIGHT, self.top, self.legs)
        else:
            furniture.table(at, width, 0.85, furniture.TABLE_HEIGHT, self.top, self.legs)
        clutter.pile_of_books(at.at(z=furniture.TABLE_HEIGHT), self.rng)
        for side in (0, 180):
            for x in 0.6 * (np.arange(places) - (places - 1) / 2):
                self.chair(at.at(yaw=side).at(x, -self.rng.uniform(0.45, 0.6), yaw=self.rng.normal(0, 10)))

    def loose_chair(self, at: Frame) -> None:
        if self.claim(at, centred(0.65), centred(0.65)):
            self.chair(at.at(yaw=self.rng.uniform(0, 360)))

    def chair(self, at: Frame) -> None:
        if self.is_office:
            furniture.office_chair(at, self.seat)
        else:
            furniture.chair(at, self.legs, self.seat)

    def pillar(self, at: Frame) -> None:
        side = self.rng.uniform(0.25, 0.45)
        if self.rng.random() < 0.25 and self.claim(at, centred(side + 0.6), (-0.3, side + 0.3)):
            building.column(at, side, side, self.height, self.paint)

    def pick[T](self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def plaster(self) -> Material:
        return Material(m.shades(self.pick(m.PAINTS), 0.96), m.plaster)

    def cloth(self) -> Material:
        return Material(m.shades(self.pick(m.DYES), 0.75), m.fabric)

    def timber(self) -> Material:
        return Material(self.pick(m.TIMBERS), m.wood, gloss=0.5)

    def veneer(self) -> Material:
        return self.pick([self.timber(), self.timber(), m.WHITE])
