"""The 3 x 7 overlapping regions of a panorama, which wrap at the seam."""

import math

import torch
from torch import Tensor

# In pixels of the paper's 2048 x 4096 grid.
_HEIGHT = 2048
_SIDE = 1080
_LEFTS = range(-652, 4096, 720)


def side(height: int) -> int:
    return round(_SIDE * height / _HEIGHT)


def corners(height: int) -> list[tuple[int, int]]:
    """Each region's top row and left column."""
    last = height - side(height)
    return [(top, round(left * height / _HEIGHT) % (2 * height)) for top in (0, last // 2, last) for left in _LEFTS]


def split(images: Tensor) -> Tensor:
    """[B, ..., H, W] to [B, 21, ..., side, side]."""
    height = images.shape[-2]
    length = side(height)
    wrapped = torch.cat([images, images[..., :length]], dim=-1)
    return torch.stack([wrapped[..., top : top + length, left : left + length] for top, left in corners(height)], dim=1)


def merge(logits: Tensor, size: tuple[int, int]) -> Tensor:
    """[B, 21, K, side, side] to [B, K, H, W], by log-sum-exp where regions overlap."""
    height, width = size
    length = side(height)
    merged = logits.new_full((logits.shape[0], logits.shape[2], height, width), -math.inf)
    for (top, left), region in zip(corners(height), logits.unbind(1), strict=True):
        before_seam = min(length, width - left)
        for start, piece in ((left, region[..., :before_seam]), (0, region[..., before_seam:])):
            if piece.shape[-1]:
                window = (..., slice(top, top + length), slice(start, start + piece.shape[-1]))
                merged[window] = torch.logaddexp(merged[window], piece)
    return merged
