"""Where the pixels of a returned image lie: in the input's own angles, and on the model's level grid."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry.sphere import angles
from panoseg.inputs import Placement
from panoseg.outputs.arrays import Floats, Integers, Size

_Value = TypeVar("_Value", bound=np.generic)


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

    @property
    def pixel_angles(self) -> tuple[float, float]:
        """The height and width of a pixel in degrees."""
        left, top, right, bottom = self.placement.crop
        return 180 * (bottom - top) / self.size[0], 360 * (right - left) / self.size[1]

    @property
    def wraps(self) -> bool:
        """Whether the left and right edges meet."""
        left, _, right, _ = self.placement.crop
        return right - left > 1 - 1e-9

    def yaw(self, x: Floats | Integers) -> Floats:
        return (x - self.size[1] / 2) * self.pixel_angles[1]

    def pitch(self, y: Floats | Integers) -> Floats:
        return 90 - 180 * self.placement.crop[1] - y * self.pixel_angles[0]

    def on_grid(self, y: Floats, x: Floats, grid: Size) -> tuple[Floats, Floats]:
        """The same points on the level sphere's `grid`. The two arrays broadcast, and x may pass the seam."""
        left, _, right, _ = self.placement.crop
        yaw, pitch = self.yaw(x) + 180 * (left + right - 1), self.pitch(y)
        if self.placement.tilted:
            yaw, pitch = np.radians(yaw, dtype=np.float32), np.radians(pitch, dtype=np.float32)
            rays = np.broadcast_arrays(np.cos(pitch) * np.sin(yaw), np.cos(pitch) * np.cos(yaw), np.sin(pitch))
            level = torch.tensordot(self.placement.rotation, torch.from_numpy(np.stack(rays)), dims=1)
            yaw, pitch = (angle.rad2deg().numpy() for angle in angles(level.movedim(0, -1)))
        return (0.5 - pitch / 180) * grid[0], (0.5 + yaw / 360) * grid[1]

    def look_up(self, image: NDArray[_Value]) -> NDArray[_Value]:
        """An image of the level sphere as the input frames it, by nearest neighbour."""
        y, x = self.on_grid(np.arange(self.size[0])[:, None] + 0.5, np.arange(self.size[1]) + 0.5, image.shape)
        return nearest(image, y, x)


def nearest(image: NDArray[_Value], y: Floats, x: Floats) -> NDArray[_Value]:
    height, width = image.shape
    found: NDArray[_Value] = image[np.clip(y, 0, height - 1).astype(np.intp), np.floor(x).astype(np.intp) % width]
    return found
