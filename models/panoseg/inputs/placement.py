"""Where an input's pixels lie on the sphere."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from torch import Tensor

from panoseg.geometry.sphere import rotation
from panoseg.inputs.source import Size

Crop = tuple[float, float, float, float]
PoseSource = Literal["tags", "request", "picture"]
WHOLE_SPHERE: Crop = (0, 0, 1, 1)
SHAPE_TOLERANCE = 0.02
LEAST_DEGREES = 10


@dataclass(frozen=True)
class Placement:
    size: Size
    """The input's grid, as a viewer shows it."""
    crop: Crop = WHOLE_SPHERE
    """Left, top, right and bottom, as fractions of the camera's sphere. Across the seam, right passes 1."""
    pitch: float = 0
    roll: float = 0
    pose_source: PoseSource | None = None
    """Where the pitch and roll come from; None if nothing gave them, and the picture was taken as level."""
    heading: float | None = None
    """The compass bearing of the picture's centre in degrees, if its tags give one."""

    @property
    def cropped(self) -> bool:
        return self.crop != WHOLE_SPHERE

    @property
    def tilted(self) -> bool:
        return bool(self.pitch or self.roll)

    @property
    def rotation(self) -> Tensor:
        """The camera's pose [3, 3]: world = rotation @ camera."""
        return rotation(pitch=self.pitch, roll=self.roll)

    def posed(self, pitch: float, roll: float, source: PoseSource) -> Self:
        """The same placement for a camera that was held like this."""
        return replace(self, pitch=math.remainder(pitch, 360), roll=math.remainder(roll, 360), pose_source=source)


def has_aspect(size: Size, aspect: float) -> bool:
    """Whether width / height is within 2% of `aspect`."""
    return abs(size[1] - aspect * size[0]) <= SHAPE_TOLERANCE * aspect * size[0] + 1e-9
