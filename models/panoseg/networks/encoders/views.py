"""The views of a panorama that an encoder is shown. The second has the first one's seam in its middle."""

from dataclasses import dataclass

import torch
from torch import Tensor

from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN

_HALF_TOKEN = PIXELS_PER_TOKEN // 2


@dataclass(frozen=True)
class Views:
    """The panorama itself and, if there are two, the panorama rolled by half a turn."""

    count: int

    def of(self, images: Tensor) -> Tensor:
        """[B, M, 3, H, W] -> [B, V, M, 3, H, W]."""
        return torch.stack([images, self.second(images)] if self.count > 1 else [images], dim=1)

    def second(self, image: Tensor) -> Tensor:
        return image.roll(image.shape[-1] // 2, dims=-1)

    def restore(self, maps: Tensor, stride: int) -> Tensor:
        """Maps [..., h, w] of the second view, with `stride` pixels to a cell, in the first view's frame."""
        return self.second(maps)

    @property
    def learnt_apart(self) -> bool:
        """Whether the views are blended by a fixed rule, so that a head can learn from one at a time."""
        return False


@dataclass(frozen=True)
class StaggeredViews(Views):
    """The second view is also mirrored, and moved by half a token down and across.

    Its tokens then lie between the first view's, so the two place edges more finely and share fewer mistakes.
    """

    def second(self, image: Tensor) -> Tensor:
        turned = image.flip(-1).roll(image.shape[-1] // 2 + _HALF_TOKEN, dims=-1)
        return torch.cat([*[turned[..., :1, :]] * _HALF_TOKEN, turned[..., :-_HALF_TOKEN, :]], dim=-2)

    def restore(self, maps: Tensor, stride: int) -> Tensor:
        shift = _HALF_TOKEN // stride
        raised = torch.cat([maps[..., shift:, :], maps[..., -shift:, :]], dim=-2)
        return raised.roll(-(maps.shape[-1] // 2 + shift), dims=-1).flip(-1)

    @property
    def learnt_apart(self) -> bool:
        return True


ONE_VIEW, ROLLED, STAGGERED = Views(1), Views(2), StaggeredViews(2)
