"""A depth side that uses only what any sensor gives: jumps and creases, slope, and height above the floor.

Probabilities spread along surfaces and stop at their ends, and each class gains or loses a bounded amount by the shape
around each cell. Where depth is missing, nothing changes.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.rel import MISSING
from panoseg.geometry.sphere import points
from panoseg.inputs.floor import find_levels
from panoseg.networks.depth.blocks import block_medians, repeated
from panoseg.networks.interface import Config, Network
from panoseg.networks.layers import WrapConv
from panoseg.networks.spreading import LearntSpreading, neighbours, offsets_at

_ADJACENT = offsets_at(1)
# The most that depth adds to a logit, or takes from it.
_MOST_EVIDENCE = 2.0
# Above this, a hall's wall looks like a home's.
_HIGHEST_M = 2.4
_LEVELS_PER_E = 30
_LEVELS_PER_METRE = 80
NO_FLOOR = "depth did not help to label the photo, because it shows no floor to measure heights from"


@dataclass(frozen=True)
class ShapeSideConfig(Config):
    classes: int
    size: tuple[int, int] = (128, 256)
    """That of the coarse logits which it corrects."""
    modalities: int = 2
    width: int = 32
    depth_threshold_m: float = 12
    """Anything farther counts as missing."""

    corrects_logits: ClassVar[bool] = True
    classes_are_independent: ClassVar[bool] = True

    def build(self) -> Network:
        return ShapeSide(self)

    def depth_image(self, depth: Tensor) -> Tensor:
        coarse = block_medians(depth, self.size, self.depth_threshold_m)
        floor = find_levels(coarse.numpy(), torch.eye(3)).floor
        return repeated(shape_image(coarse, floor) if floor else torch.full((3, *self.size), float(MISSING)), depth)

    def depth_warnings(self, depth: Tensor, image: Tensor) -> tuple[str, ...]:
        return (NO_FLOOR,) if (image == MISSING).all() else ()


def shape_image(depth: Tensor, camera_height: float) -> Tensor:
    """Level depth [h, w] -> its logarithm, the height above the floor, and how far each surface faces up: [3, h, w]."""
    height = (points(depth)[..., 2] + camera_height).clamp(-0.2, _HIGHEST_M)
    facing_up = -normals_from_depth(depth)[..., 2]
    channels = [127 + _LEVELS_PER_E * depth.log().clamp(-4, 4), 20 + _LEVELS_PER_METRE * height, 127 + 127 * facing_up]
    return torch.stack(channels).masked_fill(depth == 0, MISSING)


class ShapeSide(Network):
    learnt: Tensor  # [K]: 1 for the classes that it has learnt. Any other keeps the probability that the photo gave it.

    def __init__(self, config: ShapeSideConfig) -> None:
        super().__init__()
        width = config.width
        self.first = WrapConv(len(_ADJACENT) + 8, width, 3)
        self.surfaces = LearntSpreading(width, steps=(3, 2, 1, 1))
        self.surfaces.favour_own_cell(2)
        self.evidence = nn.Linear(width, config.classes, bias=False)
        self.register_buffer("learnt", torch.zeros(config.classes))
        nn.init.zeros_(self.evidence.weight)

    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        """`features` is an RGB network's coarse logits."""
        assert features is not None
        step = images.shape[-2] // features.shape[-2]
        shape = images[:, 1, :, step // 2 :: step, step // 2 :: step]
        known = shape[:, :1] != MISSING
        cues = self.first(self._describe(shape, known).permute(0, 2, 3, 1)).relu()
        spread, x = self.surfaces(features, cues, shape[:, :2])
        evidence = _MOST_EVIDENCE * self.evidence(x).permute(0, 3, 1, 2).float().tanh()
        learnt, from_rgb = self.learnt[:, None, None], features.log_softmax(1)
        corrected = (spread + evidence + 60 * (learnt - 1)).log_softmax(1)
        share = (from_rgb.exp() * learnt).sum(1, keepdim=True).clamp(min=1e-12).log()
        return torch.where(known, torch.lerp(from_rgb, corrected + share, learnt), features)

    def initialise(self, classes: tuple[str, ...], pretrained: bool) -> None:
        self.learnt.fill_(1)

    @staticmethod
    def _describe(shape: Tensor, known: Tensor) -> Tensor:
        distance, height, facing_up = shape.split(1, dim=1)
        distance, height = (distance - 127) / _LEVELS_PER_E, (height - 20) / _LEVELS_PER_METRE
        steps = [(6 * (other - distance)).tanh() * (other < 4.1) for other in neighbours(distance, _ADJACENT)]
        heights = [(height / 0.12).tanh(), height - 1, *(torch.cos(math.pi * height * rate) for rate in (0.7, 1.4))]
        slope = facing_up / 127 - 1
        return torch.cat([*steps, *heights, slope, slope.abs(), distance.clamp(0.0, 1.8) - 1, known], dim=1) * known
