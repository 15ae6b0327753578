"""Training examples for finding up: level panoramas, seen by cameras that are held in every way."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from panoseg.geometry.sphere import rotate, rotation
from panoseg.inputs.source import Array, Size


def random_pose(random: np.random.Generator) -> tuple[float, float]:
    """A pitch and roll in degrees, with every direction of up as likely as any other."""
    return float(np.degrees(np.arcsin(random.uniform(-1, 1)))), random.uniform(-180, 180)


def tilted_views(level: Array, size: Size, count: int, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Copies of a level panorama at `size`, each with the direction of up in its own axes.

    The first three are the ways in which cameras are most often held: level, leaning and upside down.
    """
    fine = cv2.resize(level, (2 * size[1], 2 * size[0]), interpolation=cv2.INTER_AREA)
    usual = [(0, 0), tuple(random.normal(0, 15, 2)), tuple(random.normal((0, 180), 8))]
    for pitch, roll in [*usual, *(random_pose(random) for _ in range(count - len(usual)))]:
        pose = rotation(random.uniform(0, 360), pitch, roll)
        planes = torch.from_numpy(fine[:, :: random.choice([-1, 1])].copy()).movedim(-1, 0)
        view = rotate(planes, pose).movedim(0, -1).contiguous().numpy()
        yield cv2.resize(view, size[::-1], interpolation=cv2.INTER_AREA), pose[2].numpy()


def patterns(size: Size, count: int, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Random colours in blocks and blurs, whose up is the zero vector, since they have none."""
    for _ in range(count):
        rows = 2 ** random.integers(0, 8)
        colours = random.integers(0, 256, (rows, 2 * rows, 3), np.uint8)
        interpolation = int(random.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC], p=[0.7, 0.3]))
        yield cv2.resize(colours, size[::-1], interpolation=interpolation), np.zeros(3, np.float32)
