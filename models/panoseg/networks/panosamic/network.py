"""A frozen encoder and a head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.layers import wrap
from panoseg.networks.panosamic.config import STRIDE, PanoSAMicConfig
from panoseg.networks.panosamic.edges import align_to_edges
from panoseg.networks.panosamic.head import Head
from panoseg.networks.panosamic.views import views_of


def encode_views(
    encoder: nn.Module, images: Tensor, config: PanoSAMicConfig, images_per_pass: int | None = None
) -> Tensor:
    """[B, M, 3, H, W] -> taps [B, V, M, 4, h, w, C]. All views and modalities are one batch, unless it is split."""
    batch = views_of(images[:, : config.encoded], config.views, config.staggered).flatten(0, 2)
    if images_per_pass is None:
        taps = torch.stack(encoder(batch), dim=1)
    else:  # Joining the passes afterwards would hold every tap twice.
        taps = batch.new_empty(len(batch), len(config.spec.tapped), *config.grid, config.spec.width)
        for some, place in zip(batch.split(images_per_pass), taps.split(images_per_pass), strict=True):
            torch.stack(encoder(some), dim=1, out=place)
    return torch.unflatten(taps, 0, (-1, config.views, config.encoded))


class PanoSAMic(nn.Module):
    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = config.empty_encoder()
        self.head = Head(config)

    @property
    def trained(self) -> nn.Module:
        return self.head

    def load_pretrained(self) -> None:
        self.encoder.load_pretrained()

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images), images)

    def encode(self, images: Tensor, images_per_pass: int | None = None) -> Tensor:
        return encode_views(self.encoder, images, self.config, images_per_pass)

    def decode(self, taps: Tensor, images: Tensor) -> Tensor:
        return self.fuse(self.opinion(taps, images), images)

    def opinion(self, taps: Tensor, images: Tensor) -> Tensor:
        """The logits at the head's stride, before any depth side has its say."""
        logits: Tensor = self.head(taps)
        return align_to_edges(logits, images[:, 0]) if self.config.narrow else logits

    def fuse(self, logits: Tensor, images: Tensor) -> Tensor:
        if self.head.depth_side and images.shape[1] > 1:
            _, logits = self.head.depth_side(images, logits)
        return self.enlarge(logits)

    def enlarge(self, logits: Tensor) -> Tensor:
        """The head's logits on the model's grid, [B, K, H, W]."""
        height = self.config.size[0]
        needed = logits[:, :, : height // STRIDE + 1].contiguous()
        if not self.config.staggered:  # Other heads must keep giving what their released files gave.
            return F.interpolate(needed, scale_factor=STRIDE, mode="bilinear")[:, :, :height]
        wrapped = wrap(needed, 1, dim=3)
        return F.interpolate(wrapped, scale_factor=STRIDE, mode="bilinear")[..., STRIDE:-STRIDE].contiguous()
