"""A segmentation as the survey reads it: upright, and with its classes grouped by the part that they play in a room."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry.sphere import rotate
from panoseg.outputs.arrays import Bytes, Floats

Points = NDArray[np.complexfloating[Any, Any]]
"""Places on the floor, each as the complex number x + iy."""

ROWS, COLUMNS = 512, 1024
# The walls are fitted to every fourth column, which is 1.4° apart.
SPARSE = np.s_[..., 2::4]
PITCH = math.pi * (0.5 - (np.arange(ROWS) + 0.5) / ROWS)
ALL_YAWS = math.tau * ((np.arange(COLUMNS) + 0.5) / COLUMNS - 0.5)
YAWS = ALL_YAWS[SPARSE]
_LEAST_TILT = math.radians(0.2)
_UNLIKELY = 0.08


class Role(IntEnum):
    """What the pixels of a class say about where the walls are."""

    FLOOR = 0
    CEILING = 1
    WALL = 2
    DOOR = 3
    WINDOW = 4
    ON_WALL = 5
    COLUMN = 6
    OVERHEAD = 7
    OBJECT = 8


_NAMES = {
    Role.FLOOR: ("floor", "rug", "carpet"),
    Role.CEILING: ("ceiling",),
    Role.WALL: ("wall",),
    Role.DOOR: ("door",),
    Role.WINDOW: ("window", "outdoors"),
    Role.ON_WALL: ("board", "picture", "mirror", "curtain"),
    Role.COLUMN: ("column",),
    Role.OVERHEAD: ("beam", "lamp"),
}


def roles_of(classes: Sequence[str]) -> Bytes:
    """Each class's role. A class with a name that is not known here is an object, which may hide a wall."""
    known = {name: role for role, names in _NAMES.items() for name in names}
    return np.array([known.get(name.lower(), Role.OBJECT) for name in classes], np.uint8)


def towards(yaw: Floats) -> Points:
    """The horizontal unit vector at each yaw."""
    return np.asarray(np.sin(yaw) + 1j * np.cos(yaw))


def row_of(slope: Floats) -> Floats:
    """The fractional row that shows a point which rises by `slope` for each unit of horizontal distance."""
    return (0.5 - np.arctan(slope) / math.pi) * ROWS - 0.5


class View:
    """Resamples images of the model's grid to an upright grid of ROWS by COLUMNS."""

    def __init__(self, grid: tuple[int, ...], level: Floats) -> None:
        """`level` is the rotation from the grid's axes to the room's."""
        rows, columns = (
            ((np.arange(n) + 0.5) * m / n).astype(np.intp) for n, m in ((ROWS, grid[0]), (COLUMNS, grid[1]))
        )
        pixels = rows[:, None] * grid[1] + columns
        if not np.allclose(level, np.eye(3), atol=_LEAST_TILT):
            pixels = rotate(torch.from_numpy(pixels)[None], torch.from_numpy(level).T, "nearest")[0].numpy()
        self._pixels = pixels

    def image(self, image: NDArray[Any]) -> NDArray[Any]:
        return image.take(self._pixels)

    def sparse(self, planes: NDArray[Any]) -> NDArray[Any]:
        """The columns at YAWS of one plane or of a stack of them."""
        return planes.reshape(*planes.shape[:-2], -1).take(self._pixels[SPARSE], axis=-1)

    def probabilities(self, logits: Floats, roles: Bytes) -> Floats:
        """The probability [role, ROWS, YAWS] of each role."""
        odds = self.sparse(logits)
        odds -= odds.max(axis=0)
        # Smaller odds would be subnormal numbers, which are very slow to add.
        np.exp(np.maximum(odds, -30, out=odds), out=odds)
        summed = np.zeros((len(Role), *odds.shape[1:]), np.float32)
        for role, plane in zip(roles, odds, strict=True):
            summed[role] += plane
        summed /= summed.sum(axis=0)
        # Every class is given a little probability everywhere, which over a whole sofa would add up to evidence.
        return np.asarray(np.maximum(summed - _UNLIKELY, 0) / (1 - _UNLIKELY))
