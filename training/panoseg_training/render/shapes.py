"""Triangle meshes. A shape is [triangles, 3 corners, 6]: each corner's position, then its smooth normal."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Span = tuple[float, float]


def unit(vectors: Array) -> Array:
    normalised: Array = vectors / np.sqrt(dot(vectors, vectors) + 1e-30)[..., None]
    return normalised


def dot(a: Array, b: Array) -> Array:
    products: Array = np.einsum("...i,...i", a, b)
    return products


def box(x: Span, y: Span, z: Span, radius: float = 0) -> Array:
    """A box whose edges are rounded by `radius`."""
    spans = np.array([x, y, z])
    half = np.ptp(spans, axis=1) / 2
    radius = min(radius, half.min())
    corners, normals = np.split(_cube(rounded=radius > 0), 2, axis=-1)
    return np.concatenate([spans.mean(1) + corners * (half - radius) + normals * radius, normals], axis=-1)


def sheet(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """Smooth surfaces through grids of points [..., rows, columns]."""
    grid = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    normals = unit(np.cross(*np.gradient(grid, axis=(-3, -2))))
    return _triangles(np.concatenate([grid, normals], axis=-1))


def lathe(profile: Sequence[Span], sides: int = 24) -> Array:
    """The surface that (radius, height) points sweep around z."""
    points = np.maximum(profile, [1e-4, -np.inf])
    segments = np.stack([points[:-1], points[1:]], axis=1)  # [segment, 2 ends, 2]
    radius, height = segments[..., :1], segments[..., 1:]
    around = np.linspace(0, 2 * np.pi, sides + 1)
    return sheet(radius * np.cos(around), radius * np.sin(around), height)


def rod(start: ArrayLike, end: ArrayLike, radius: float, end_radius: float | None = None) -> Array:
    axis = np.asarray(end) - np.asarray(start)
    side = unit(np.cross(axis, [0.3, 0.5, 0.7]))
    basis = np.stack([side, np.cross(unit(axis), side), unit(axis)])
    return placed(lathe([(radius, 0), (end_radius or radius, float(np.linalg.norm(axis)))], sides=8), basis.T, start)


def pillow(side: float, thickness: float) -> Array:
    """Standing on its edge, facing y."""
    steps = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 13))
    u, v = steps[:, None], steps[None]
    bulge = np.sqrt((1 - u**2) * (1 - v**2)) * thickness / 2
    return sheet(u * (0.92 + 0.08 * v**2) * side / 2, [bulge, -bulge], (v * (0.92 + 0.08 * u**2) + 1) * side / 2)


def leaf(length: float) -> Array:
    """Growing along y, folded at its rib and drooping."""
    along, across = np.linspace(0.01, 0.99, 7)[:, None], np.array([-1, 0, 1])
    width = 0.24 * np.sin(np.pi * along**0.8)
    return sheet(length * width * across, length * along, length * (0.3 * width * abs(across) - 0.35 * along**2))


def placed(shape: Array, matrix: Array, offset: ArrayLike) -> Array:
    turned: Array = (shape.reshape(-1, 3) @ matrix.T).reshape(shape.shape)
    turned[..., :3] += offset
    return turned


@cache
def _cube(rounded: bool) -> Array:
    """Each vertex as the corner of a cube that it belongs to, and its direction from that corner."""
    lean = np.array([-1, -0.41, -1e-9, 1e-9, 0.41, 1] if rounded else [-1e-9, 1e-9])
    u, v = np.meshgrid(lean, lean)
    top = np.stack([u, v, np.ones_like(u)], axis=-1)
    faces = np.stack([np.roll(top * sign, axis, axis=-1) for axis in range(3) for sign in (1, -1)])
    return _triangles(np.concatenate([np.sign(faces), unit(faces)], axis=-1))


def _triangles(grid: Array) -> Array:
    a, b, c, d = grid[..., :-1, :-1, :], grid[..., 1:, :-1, :], grid[..., 1:, 1:, :], grid[..., :-1, 1:, :]
    return np.stack([a, b, c, a, c, d], axis=-2).reshape(-1, 3, 6)
