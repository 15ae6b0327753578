"""A frozen encoder and a head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.panosamic.config import PanoSAMicConfig
from panoseg.networks.panosamic.edges import align_to_edges
from panoseg.networks.panosamic.head import STRIDE, Head


def views_of(images: Tensor, views: int = 2) -> Tensor:
    """[B, M, 3, H, W] -> [B, V, M, 3, H, W]. The second view has the first one's seam in its middle."""
    return torch.stack([images, images.roll(images.shape[-1] // 2, dims=-1)][:views], dim=1)


def encode_views(encoder: nn.Module, images: Tensor, views: int, images_per_pass: int | None = None) -> Tensor:
    """[B, M, 3, H, W] -> taps [B, V, M, 4, h, w, C]. All views and modalities are one batch, unless it is split."""
    batch = views_of(images, views).flatten(0, 2)
    passes = batch.split(images_per_pass) if images_per_pass else [batch]
    taps = torch.cat([torch.stack(encoder(some), dim=1) for some in passes])
    return torch.unflatten(taps, 0, (-1, views, images.shape[1]))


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
        return encode_views(self.encoder, images, self.config.views, images_per_pass)

    def decode(self, taps: Tensor, images: Tensor) -> Tensor:
        logits = self.head(taps)
        return self.enlarge(align_to_edges(logits, images[:, 0]) if self.config.narrow else logits)

    def enlarge(self, logits: Tensor) -> Tensor:
        """The head's logits on the model's grid, [B, K, H, W]."""
        height = self.config.size[0]
        needed = logits[:, :, : height // STRIDE + 1].contiguous()
        return F.interpolate(needed, scale_factor=STRIDE, mode="bilinear")[:, :, :height]
