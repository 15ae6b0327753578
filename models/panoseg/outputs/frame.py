"""Where the pixels of a returned image lie: in the input's own angles, and on the model's level grid."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry.sphere import angles
from panoseg.inputs import Placement
from panoseg.outputs.arrays import Floats, Integers, Points, Size


@dataclass(frozen=True)
class Frame:
    """The input's picture at some size. Positions are in pixels from the top left corner, so centres are at halves."""

    placement: Placement
    size: Size

    @classmethod
    def fitted(cls, placement: Placement, size: Size, max_width: int | None) -> Self:
        height, width = size
        if max_width is None or width <= max_width:
            return cls(placement, size)
        return cls(placement, (max(1, round(height * max_width / width)), max_width))

    @classmethod
    def as_fine_as(cls, placement: Placement, grid: tuple[int, ...]) -> Self:
        """The picture with pixels that span the same angle as those of the whole sphere's `grid`."""
        left, top, right, bottom = placement.crop
        return cls(placement, (math.ceil(grid[0] * (bottom - top) - 1e-6), math.ceil(grid[1] * (right - left) - 1e-6)))

    @property
    def pixel_angles(self) -> tuple[float, float]:
        """The height and width of a pixel in degrees."""
        left, top, right, bottom = self.placement.crop
        return 180 * (bottom - top) / self.size[0], 360 * (right - left) / self.size[1]

    @property
    def is_level_sphere(self) -> bool:
        return not (self.placement.tilted or self.placement.cropped)

    @property
    def wraps(self) -> bool:
        """Whether the left and right edges meet."""
        left, _, right, _ = self.placement.crop
        return right - left > 1 - 1e-9

    def yaw(self, x: Floats | Integers) -> Floats:
        return (x - self.size[1] / 2) * self.pixel_angles[1]

    def pitch(self, y: Floats | Integers) -> Floats:
        return 90 - 180 * self.placement.crop[1] - y * self.pixel_angles[0]

    def rays(self, points: Points) -> Floats:
        """Unit vectors [..., 3] towards the points, in the picture's own axes."""
        return np.stack(_rays(np.radians(self.yaw(points.real)), np.radians(self.pitch(points.imag))), axis=-1)

    def positions(self, rays: Floats, near: Points) -> Points:
        """Where the rays meet the picture. Beyond the seam, that is the position on the same side as `near`."""
        yaw, pitch = (angle.rad2deg().numpy() for angle in angles(torch.from_numpy(rays)))
        right, up = (yaw - self.yaw(near.real) + 180) % 360 - 180, pitch - self.pitch(near.imag)
        points: Points = near + right / self.pixel_angles[1] - 1j * up / self.pixel_angles[0]
        return points

    def clip(self, points: Points) -> Points:
        inside: Points = points.real.clip(0, self.size[1]) + 1j * points.imag.clip(0, self.size[0])
        return inside

    def on_grid(self, y: Floats, x: Floats, grid: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The same points on the level sphere's `grid`. The two arrays broadcast, and x may pass the seam."""
        left, _, right, _ = self.placement.crop
        yaw, pitch = self.yaw(x) + 180 * (left + right - 1), self.pitch(y)
        if self.placement.tilted:
            rays = _rays(np.radians(yaw, dtype=np.float32), np.radians(pitch, dtype=np.float32))
            level = torch.tensordot(self.placement.rotation, torch.from_numpy(np.stack(rays)), dims=1)
            yaw, pitch = (angle.rad2deg().numpy() for angle in angles(level.movedim(0, -1)))
        return (0.5 - pitch / 180) * grid[0], (0.5 + yaw / 360) * grid[1]

    def centres_on_grid(self, grid: tuple[int, ...]) -> tuple[Floats, Floats]:
        return self.on_grid(np.arange(self.size[0])[:, None] + 0.5, np.arange(self.size[1]) + 0.5, grid)

    def look_up[Value: np.generic](self, image: NDArray[Value]) -> NDArray[Value]:
        """An image of the level sphere as the input frames it, by nearest neighbour."""
        if self.is_level_sphere and self.size == image.shape:
            return image
        return nearest(image, *self.centres_on_grid(image.shape))


def _rays(yaw: Floats, pitch: Floats) -> tuple[Floats, ...]:
    radius = np.cos(pitch)
    return np.broadcast_arrays(radius * np.sin(yaw), radius * np.cos(yaw), np.sin(pitch))


def nearest[Value: np.generic](image: NDArray[Value], y: Floats, x: Floats) -> NDArray[Value]:
    height, width = image.shape
    rows, columns = np.clip(y, 0, height - 1).astype(np.int32), np.floor(x).astype(np.int32) % width
    return np.asarray(image.take(rows * width + columns))
