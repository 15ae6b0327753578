"""The frozen part of a network: which encoder it runs, and on which views and modalities."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from panoseg.networks.encoders.dinov2 import DinoEncoder
from panoseg.networks.encoders.sam import SIZE, SamEncoder
from panoseg.networks.encoders.views import ROLLED, Views
from panoseg.networks.encoders.vit import ENCODERS, PIXELS_PER_TOKEN, EncoderSpec

Encoder = DinoEncoder | SamEncoder


@dataclass(frozen=True)
class EncoderConfig:
    name: str
    size: tuple[int, int] = SIZE
    padded: bool = False
    """Whether the features keep the rows with which SAM pads a panorama to a square."""
    squeezed: bool = False
    """Whether DINOv2 spends fewer tokens towards the poles."""
    halved: bool = False
    """Whether DINOv2 attends within each half of a panorama."""

    @property
    def spec(self) -> EncoderSpec:
        return ENCODERS[self.name]

    @property
    def kind(self) -> str:
        """For the names of files."""
        return self.name + "-padded" * self.padded + "-squeezed" * self.squeezed + "-halved" * self.halved

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of a panorama's features."""
        columns = self.size[1] // PIXELS_PER_TOKEN
        return columns if self.padded else columns // 2, columns

    def load(self, int8: bool = False) -> Encoder:
        """The encoder with its pretrained weights. It is built with no values, so it can never run on random ones."""
        with torch.device("meta"):
            encoder = (
                SamEncoder(self.spec, self.padded)
                if self.spec.is_sam
                else DinoEncoder(self.spec, self.size, self.squeezed, self.halved)
            )
        encoder.requires_grad_(False)
        (encoder.use_int8 if int8 else encoder.load_pretrained)()
        return encoder.eval()


@dataclass(frozen=True)
class Frozen:
    encoder: EncoderConfig
    views: Views = ROLLED
    modalities: int = 1
    maps: int = 4
    """How many of the four feature maps the network reads, counted from the last."""

    @property
    def features_shape(self) -> tuple[int, ...]:
        """Of one panorama: [V, M, 4, h, w, C], where V counts the views."""
        return self.views.count, self.modalities, 4, *self.encoder.grid, self.encoder.spec.width

    def encode(
        self, encoder: Callable[[Tensor], list[Tensor]], images: Tensor, images_per_pass: int | None = None
    ) -> Tensor:
        """[B, M, 3, H, W] -> [B, V, M, 4, h, w, C]. All views and modalities are one batch, unless it is split."""
        batch = self.views.of(images[:, : self.modalities]).flatten(0, 2)
        if images_per_pass is None:
            features = torch.stack(encoder(batch), dim=1)
        else:  # Joining the passes afterwards would hold every map twice.
            grid = (
                self.encoder.grid if self.encoder.padded else [side // PIXELS_PER_TOKEN for side in images.shape[-2:]]
            )
            features = batch.new_empty(len(batch), 4, *grid, self.encoder.spec.width)
            for some, place in zip(batch.split(images_per_pass), features.split(images_per_pass), strict=True):
                torch.stack(encoder(some), dim=1, out=place)
        return torch.unflatten(features, 0, (-1, self.views.count, self.modalities))
