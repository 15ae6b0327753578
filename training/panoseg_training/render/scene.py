"""A scene under construction: labelled parts and lights, added through nested frames."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from panoseg.geometry.sphere import rotation
from panoseg_training.render import shapes
from panoseg_training.render.materials import Material
from panoseg_training.render.shapes import Array, Span


class Part(NamedTuple):
    shape: Array
    """In the camera's axes, with the camera at the origin."""
    own_shape: Array
    """In its frame's axes, to which its pattern is fixed."""
    material: Material
    label: str


class Light(NamedTuple):
    centre: Array
    edges: Array
    """[2, 3]: half of each side of a rectangle."""
    facing: Array
    """0 for a bulb, which shines every way."""
    power: Array


@dataclass(frozen=True)
class Frame:
    """A place to build in. Furniture stands on z = 0, is centred on x = 0, and has its back at y = 0."""

    parts: list[Part] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    matrix: Array = field(default_factory=lambda: np.eye(3))
    origin: Array = field(default_factory=lambda: np.zeros(3))
    label: str = "clutter"

    def at(self, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0, pitch: float = 0) -> Frame:
        matrix = self.matrix @ rotation(yaw, pitch).numpy() if yaw or pitch else self.matrix
        return replace(self, matrix=matrix, origin=self.origin + self.matrix @ (x, y, z))

    def named(self, label: str) -> Frame:
        return replace(self, label=label)

    def add(self, shape: Array, material: Material) -> None:
        self.parts.append(Part(shapes.placed(shape, self.matrix, self.origin), shape, material, self.label))

    def box(self, x: Span, y: Span, z: Span, material: Material, radius: float = 0) -> None:
        self.add(shapes.box(x, y, z, radius), material)

    def border(self, x: Span, y: Span, z: Span, width: float, material: Material) -> None:
        """Four bars inside the edges of an upright rectangle."""
        for upright in ((x[0], x[0] + width), (x[1] - width, x[1])):
            self.box(upright, y, z, material)
        for level in ((z[0], z[0] + width), (z[1] - width, z[1])):
            self.box((x[0] + width, x[1] - width), y, level, material)

    def light(self, edges: ArrayLike, facing: ArrayLike, power: ArrayLike) -> None:
        turn = self.matrix.T
        self.lights.append(Light(self.origin, np.asarray(edges) @ turn, np.asarray(facing) @ turn, np.asarray(power)))


def centred(length: float) -> Span:
    return -length / 2, length / 2
