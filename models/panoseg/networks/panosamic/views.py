"""The two views of a panorama. The second has the first one's seam in its middle.

A staggered second view is also mirrored, and moved by half a token down and across. Its tokens then lie between the
first view's, so the two together place edges more finely, and make fewer of the same mistakes.
"""

import torch
from torch import Tensor

from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN

_HALF_TOKEN = PIXELS_PER_TOKEN // 2


def views_of(images: Tensor, views: int = 2, staggered: bool = False) -> Tensor:
    """[B, M, 3, H, W] -> [B, V, M, 3, H, W]."""
    second = stagger(images) if staggered else images.roll(images.shape[-1] // 2, dims=-1)
    return torch.stack([images, second][:views], dim=1)


def stagger(image: Tensor) -> Tensor:
    """[..., H, W] -> the staggered view."""
    turned = image.flip(-1).roll(image.shape[-1] // 2 + _HALF_TOKEN, dims=-1)
    return torch.cat([*[turned[..., :1, :]] * _HALF_TOKEN, turned[..., :-_HALF_TOKEN, :]], dim=-2)


def unstagger(maps: Tensor, stride: int) -> Tensor:
    """Maps [..., h, w] of the staggered view, with `stride` pixels to a cell -> the first view's frame."""
    shift = _HALF_TOKEN // stride
    raised = torch.cat([maps[..., shift:, :], maps[..., -shift:, :]], dim=-2)
    return raised.roll(-(maps.shape[-1] // 2 + shift), dims=-1).flip(-1)
