"""Procedural materials. A pattern maps a surface's own coordinates, in metres, to a place on a ramp of colours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from panoseg_training.render.shapes import Array

Floats = NDArray[np.floating]
Pattern = Callable[[Array, Array], Array]

_LATTICE = np.random.default_rng(0).random((256, 256), dtype=np.float32)


@dataclass(frozen=True)
class Material:
    colours: str
    """The ramp, as sRGB hex colours with spaces between."""
    pattern: Pattern | None = None
    gloss: float = 0
    glow: float = 0
    """Above 0 the surface shines by itself, and casts no shadow."""
    shift: float = 0
    """Slides the pattern sideways, so that two pictures differ."""

    @cached_property
    def ramp(self) -> Array:
        return (np.frombuffer(bytes.fromhex(self.colours), np.uint8).reshape(-1, 3) / np.float32(255)) ** 2.2

    def albedo(self, u: Array, v: Array) -> Array:
        place = self.pattern(u + self.shift, v) if self.pattern else np.zeros_like(u)
        stops = np.linspace(0, 1, len(self.ramp))
        return np.stack([np.interp(place, stops, channel) for channel in self.ramp.T], axis=-1)


def shades(colour: str, darkest: float) -> str:
    """A ramp from a darker shade of a colour to the colour itself."""
    return f"{bytes(int(value * darkest) for value in bytes.fromhex(colour)).hex()} {colour}"


def noise(u: Array, v: Array, octaves: int = 1) -> Floats:
    """Smooth value noise in 0..1, with features about one unit across."""
    left, low = np.floor(u), np.floor(v)
    s, t = (f * f * (3 - 2 * f) for f in (u - left, v - low))
    near, far = (_random(left, row) * (1 - s) + _random(left + 1, row) * s for row in (low, low + 1))
    value: Array = near * (1 - t) + far * t
    return value if octaves == 1 else 0.5 * value + 0.5 * noise(2.3 * u + 17, 2.3 * v + 5, octaves - 1)


def plaster(u: Array, v: Array) -> Array:
    return noise(2 * u, 2 * v, 2)


def fabric(u: Array, v: Array) -> Floats:
    return 0.65 * noise(170 * u, 170 * v) + 0.35 * noise(9 * u, 12 * v)


def wood(u: Array, v: Array) -> Array:
    return noise(2 * u, 38 * v + 2 * noise(3 * u, 6 * v), 3)


def upright_wood(u: Array, v: Array) -> Array:
    return wood(v, u)


def planks(u: Array, v: Array) -> Array:
    shade, inside = _courses(u, v, length=1.3, width=0.13, joint=0.003, stagger=0.37)
    grain: Floats = wood(u + 40 * shade, 1.5 * v)
    return np.where(inside, 0.12 + 0.33 * shade + 0.55 * grain, 0)


def tiles(u: Array, v: Array) -> Array:
    shade, inside = _courses(u, v, length=0.6, width=0.6, joint=0.012, stagger=0)
    return np.where(inside, 0.5 + 0.2 * shade + 0.3 * noise(9 * u, 9 * v, 2), 0)


def bricks(u: Array, v: Array) -> Array:
    shade, inside = _courses(u, v, length=0.23, width=0.075, joint=0.011, stagger=0.5)
    return np.where(inside, 0.35 + 0.35 * shade + 0.3 * noise(40 * u, 40 * v, 2), 0)


def kilim(u: Array, v: Array) -> Array:
    diamonds: Floats = np.abs(u / 0.42 % 1 - 0.5) + np.abs(v / 0.3 % 1 - 0.5) + 0.08 * noise(60 * u, 60 * v)
    return np.where(np.abs(diamonds - 0.54) < 0.05, 0, 0.55) + 0.45 * fabric(0.6 * u, 0.6 * v)


def hills(u: Array, v: Array) -> Array:
    """A painting of ridges that fade into the sky, centred on v = 0."""
    ridges = sum(v > 0.13 * rank - 0.42 + 0.3 * noise(3 * u + 9 * rank, 0 * v + rank, 3) for rank in range(4))
    return 0.1 * noise(14 * u, 50 * v, 2) + 0.22 * ridges


def handwriting(u: Array, v: Array) -> Array:
    """Lines of marker pen, centred on v = 0."""
    words: NDArray[np.bool_] = (
        (noise(7 * u, np.floor(v / 0.1)) > 0.4) & (np.abs(v / 0.1 % 1 - 0.5) < 0.2) & (np.abs(v - 0.1) < 0.3)
    )
    return np.where(words & (np.abs(noise(55 * u, 30 * v) - 0.5) < 0.09) & (noise(1.5 * u, 2 * v) > 0.4), 0.0, 1.0)


def garden(u: Array, v: Array) -> Array:
    """Trees under a bright sky, with v the height above the floor."""
    leaves = noise(11 * u, 11 * v, 4)
    trees = v < 0.5 + 1.5 * noise(1.1 * u, 1.3 * v, 2) + 0.9 * leaves
    return np.where(trees, np.clip(1.1 * leaves + 0.3 * noise(3 * u, 3 * v) - 0.42, 0, 0.55), 0.3 + 0.25 * v)


def _courses(
    u: Array, v: Array, length: float, width: float, joint: float, stagger: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Rows of slabs: a random shade for each, and whether a point is on a slab or in a joint."""
    row, across = np.divmod(v, width)
    column, along = np.divmod(u + row * stagger * length, length)
    return _random(column, row), np.minimum(along, across) > joint


def _random(column: Array, row: Array) -> Array:
    values: Array = _LATTICE.take((column.astype(np.int32) & 255) << 8 | row.astype(np.int32) & 255)
    return values


WHITE = Material("eeede8", gloss=0.4)
BLACK = Material("2a2a2d", gloss=0.6)
STEEL = Material("a4a6a8", gloss=1)
SCREEN = Material("131417", gloss=1)
LAMP = Material("fff0d8", glow=1.7)
PAINTS = ["e9e6df", "f1f0ec", "dcd6c8", "cdd3d6", "c4cdbd", "e6d9bd", "b7c2cc", "d8c2b4", "a9aaa6"]
DYES = ["8d8f93", "3f5470", "b8ab96", "55684f", "8c3f35", "c9983f", "35363a", "7a5a43", "d9d4c8", "3f7078"]
TIMBERS = ["a07a4e d2b184", "4d3220 865b3a", "7d5230 b98550", "c2ab88 e4d5b8", "33261f 58443a"]
