"""The settings of a depth side, and the image that it makes of depth."""

from dataclasses import dataclass

import torch
from torch import Tensor

from panoseg.geometry.rel import rel_image


@dataclass(frozen=True)
class DepthSideConfig:
    classes: int
    size: tuple[int, int] = (128, 256)
    """Its own grid: a quarter of the size of the model that it joins."""
    modalities: int = 3
    width: int = 16
    depth_threshold_m: float = 12
    """Anything farther counts as missing. REL is scaled to its farthest point, which may be outdoors."""

    def __post_init__(self) -> None:
        height, width = self.size
        if width != 2 * height or height <= 0 or height % 16:
            raise ValueError(f"size must be 2:1, with a height that is a multiple of 16, not {self.size}")
        if self.modalities not in (2, 3):
            raise ValueError(f"modalities must be 2 (depth) or 3 (depth and normals), not {self.modalities}")
        if self.width <= 0 or self.depth_threshold_m <= 0:
            raise ValueError("width and depth_threshold_m must be above 0")

    def depth_image(self, depth: Tensor) -> Tensor:
        """Metres [H, W] -> REL [3, H, W]. It is made on this config's grid, from each block's median."""
        step = len(depth) // self.size[0]
        usable = torch.where((depth > 0) & (depth < self.depth_threshold_m), depth, torch.nan)
        blocks = usable.unfold(0, step, step).unfold(1, step, step).flatten(2)
        return rel_image(blocks.nanmedian(2).values).repeat_interleave(step, 1).repeat_interleave(step, 2)
