"""Depth on a depth side's coarse grid, and its image back at full size."""

import torch
from torch import Tensor


def block_medians(depth: Tensor, size: tuple[int, int], farthest: float) -> Tensor:
    """Metres [H, W] -> the median of each block's usable pixels, [h, w], and 0 where it has none."""
    step = len(depth) // size[0]
    usable = torch.where((depth > 0) & (depth < farthest), depth, torch.nan)
    return usable.unfold(0, step, step).unfold(1, step, step).flatten(2).nanmedian(2).values.nan_to_num(0)


def repeated(image: Tensor, like: Tensor) -> Tensor:
    step = len(like) // image.shape[1]
    return image.repeat_interleave(step, 1).repeat_interleave(step, 2)
