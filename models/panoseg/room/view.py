"""A segmentation as the survey reads it: upright, and with its classes grouped by the part that they play in a room."""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry.sphere import angles, rays, turn
from panoseg.outputs.arrays import Bytes, Floats, Points

ROWS, COLUMNS = 512, 1024
# The walls are fitted to every fourth column, which is 1.4° apart.
SPARSE = np.s_[..., 2::4]
PITCH = math.pi * (0.5 - (np.arange(ROWS) + 0.5) / ROWS)
ALL_YAWS = math.tau * ((np.arange(COLUMNS) + 0.5) / COLUMNS - 0.5)
YAWS = ALL_YAWS[SPARSE]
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


@cache
def _sparse_rays() -> torch.Tensor:
    return rays((ROWS, COLUMNS)).movedim(-1, 0)[SPARSE].contiguous().movedim(0, -1)


class View:
    """Resamples images of the model's grid to an upright grid of ROWS by COLUMNS, by nearest neighbour."""

    def __init__(self, grid: tuple[int, ...], level: Floats) -> None:
        """`level` is the rotation from the grid's axes to the room's."""
        height, width = grid
        yaw, pitch = (angle.numpy() for angle in angles(turn(_sparse_rays(), torch.from_numpy(level).T)))
        row_starts = ((0.5 - pitch / math.pi) * height).astype(np.int32).clip(max=height - 1) * width
        # The columns round each of YAWS keep its row, since the rotation hardly changes from one to the next.
        offsets = (ALL_YAWS[: COLUMNS // len(YAWS), None, None] - YAWS[0]).astype(np.float32)
        columns = (((yaw + offsets) / math.tau + 1.5) * width).astype(np.int32)
        pixels = row_starts + np.tile(np.arange(width, dtype=np.int32), 3).take(columns)
        self._pixels = np.asarray(cv2.merge(list(pixels))).reshape(ROWS, COLUMNS)
        self._sparse = self._pixels[SPARSE].astype(np.intp)

    def image(self, image: NDArray[Any]) -> NDArray[Any]:
        return image.take(self._pixels)

    def sparse(self, image: NDArray[Any]) -> NDArray[Any]:
        """Only the columns at YAWS."""
        return image.take(self._sparse)

    def probabilities(self, logits: Floats, roles: Bytes) -> Floats:
        """The probability [role, ROWS, YAWS] of each role."""
        summed = np.zeros((len(Role), *self._sparse.shape), np.float32)
        # Odds against one class, within bounds, need one pass over the logits where odds against the best need two.
        wall = self.sparse(logits[np.argmax(roles == Role.WALL)])
        for role, plane in zip(roles, logits, strict=True):
            summed[role] += np.exp((self.sparse(plane) - wall).clip(-40, 40))
        summed /= summed.sum(axis=0) * (1 - _UNLIKELY)
        # Every class is given a little probability everywhere, which over a whole sofa would add up to evidence.
        summed -= _UNLIKELY / (1 - _UNLIKELY)
        return summed.clip(min=0, out=summed)
