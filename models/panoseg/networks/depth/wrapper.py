"""An RGB network and a depth side as one network, for which depth and normals are optional."""

from dataclasses import dataclass

import torch
from torch import Tensor

from panoseg.geometry.normals import MISSING_NORMAL
from panoseg.geometry.rel import MISSING
from panoseg.networks.encoders import Frozen
from panoseg.networks.interface import Config, Network


@dataclass(frozen=True)
class WithDepthConfig(Config):
    rgb: Config
    side: Config

    def __post_init__(self) -> None:
        if self.rgb.modalities > 1:
            raise ValueError("needs a network that learns from RGB alone")
        if (needed := [self.rgb.stride * length for length in self.side.size]) != list(self.rgb.size):
            raise ValueError(f"needs model.size = {needed}")
        own = {"classes": self.rgb.classes, "size": self.rgb.size, "modalities": self.side.modalities}
        vars(self).update(own, stride=self.rgb.stride, compiles=self.rgb.compiles)

    def build(self) -> Network:
        return WithDepth(self)

    @property
    def frozen(self) -> Frozen | None:
        return self.rgb.frozen

    @property
    def needed_modalities(self) -> int:
        return 1

    def depth_image(self, depth: Tensor) -> Tensor:
        return self.side.depth_image(depth)

    def depth_warnings(self, depth: Tensor, image: Tensor) -> tuple[str, ...]:
        return self.side.depth_warnings(depth, image)


class WithDepth(Network):
    def __init__(self, config: WithDepthConfig) -> None:
        super().__init__()
        self.rgb, self.side = config.rgb.build(), config.side.build()

    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        logits: Tensor = self.rgb(images[:, :1], features)
        if images.shape[1] == 1:
            return logits
        return self.side.forward(images, logits[:, :, : logits.shape[3] // 2])

    def enlarge(self, logits: Tensor, images: Tensor) -> Tensor:
        return self.rgb.enlarge(logits, images)


def with_blanks(images: Tensor, modalities: int) -> Tensor:
    """Fills images [B, M, 3, H, W] up with depth and normals that are missing everywhere, which changes no answer."""
    places = torch.arange(modalities, device=images.device)
    blanks = torch.where(places == 1, MISSING, MISSING_NORMAL)
    given = images.index_select(1, places.clamp(max=images.shape[1] - 1))
    return torch.where((places < images.shape[1]).view(-1, 1, 1, 1), given, blanks.view(-1, 1, 1, 1).to(images))
