"""Everything that decides a REL-SF4PASS's shape. The defaults are the paper's."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from torch import Tensor

from panoseg.geometry.rel import NO_GRAVITY, Blend, hha_image, rel_image, shows_gravity
from panoseg.networks.interface import Config, Network
from panoseg.networks.rel_sf4pass import regions
from panoseg.networks.rel_sf4pass.backbones import PYRAMIDS, PerStage, Pyramid
from panoseg.networks.rel_sf4pass.network import RelSF4Pass

# The gate's two unpadded 5 x 5 convolutions need 13 x 13 embeddings, which regions of this height's panoramas give.
_LEAST_HEIGHT = 96


@dataclass(frozen=True)
class RelSF4PassConfig(Config):
    classes: int
    size: tuple[int, int] = (2048, 4096)
    modalities: int = 2
    """1 is the RGB stream alone, with no rectification, fusion or gate."""
    backbone: Literal["mit-b2", "resnet-18", "resnet-50"] = "mit-b2"
    widths: PerStage | None = None
    depths: PerStage | None = None
    """Setting `widths` or `depths` reshapes the backbone, which then has no pretrained weights."""
    decoder_width: int = 512
    depth_encoding: Literal["rel", "hha"] = "rel"
    blend: Blend = "flat"
    gate: bool = True
    """Without the gate, every stage fuses."""
    hard_epoch: int = 100
    """The first epoch in which the gate's choice is one-hot."""

    compiles: ClassVar[bool] = False  # It skips the fusions that its gate does not choose.

    def __post_init__(self) -> None:
        height, width = self.size
        if height < _LEAST_HEIGHT or width != 2 * height:
            raise ValueError(f"size must be (h, 2h) with h at least {_LEAST_HEIGHT}, not {self.size}")
        if self.modalities not in (1, 2):
            raise ValueError(f"modalities must be 1 (RGB) or 2 (RGB and depth), not {self.modalities}")
        if self.hard_epoch < 1:
            raise ValueError(f"hard_epoch counts from 1, so it cannot be {self.hard_epoch}")
        pyramid = self.pyramid
        if any(width < 1 or width % heads for width, heads in zip(pyramid.widths, pyramid.heads, strict=True)):
            raise ValueError(f"widths {pyramid.widths} must be multiples of {self.backbone}'s heads, {pyramid.heads}")

    def build(self) -> Network:
        return RelSF4Pass(self)

    @property
    def pyramid(self) -> Pyramid:
        preset = PYRAMIDS[self.backbone]
        shaped = replace(preset, widths=self.widths or preset.widths, depths=self.depths or preset.depths)
        return preset if shaped == preset else replace(shaped, weights=None)

    @property
    def crop(self) -> int:
        return regions.side(self.size[0])

    def depth_image(self, depth: Tensor) -> Tensor:
        return rel_image(depth, self.blend) if self.depth_encoding == "rel" else hha_image(depth)

    def depth_warnings(self, depth: Tensor, image: Tensor) -> tuple[str, ...]:
        return () if shows_gravity(depth) else (NO_GRAVITY,)
