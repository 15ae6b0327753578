"""The trained part of PanoSAMic: fusion, the decoder, and the blend of two views."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.depth_side import DepthSide
from panoseg.networks.layers import WrapConv, up
from panoseg.networks.panosamic.config import STRIDE, PanoSAMicConfig
from panoseg.networks.panosamic.fusion import FusionBlock
from panoseg.networks.panosamic.views import unstagger

# The share of the width, on each side of its seam, over which a narrow head's view fades out.
SEAM_FADE = 1 / 8


def horizontal_position_code(columns: int, width: int, device: torch.device) -> Tensor:
    """[2 views, 1, columns, width]."""
    rates = 10000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(columns, device=device)[:, None] * rates
    code = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return torch.stack([code, code.roll(columns // 2, dims=0)])[:, None]


class Decoder(nn.Module):
    """Each fused tap [B V, 2h, 2w, C] -> each view's logits [B, V, 4h, 4w, K], or [B, V, 2h, 2w, K] if narrow."""

    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        self.taps, self.narrow = config.taps, config.narrow
        self.mix = nn.Linear(config.taps * config.neck_widths[1], config.decoder_width)
        self.norm = config.norm(config.decoder_width, scale=4)
        self.classifier = nn.Linear(config.decoder_width, config.classes)

    def forward(self, fused: Iterable[Tensor], views: int) -> Tensor:
        # `mix` is linear, so it runs on one tap at a time, before the enlargement, and on the position code alone.
        x: Tensor = self.mix.bias
        for tap, weight in zip(fused, self.mix.weight.chunk(self.taps, dim=1), strict=True):
            x = x + F.linear(tap, weight)
        x = (x if self.narrow else up(x)).unflatten(0, (-1, views))
        if views == 2 and not self.narrow:
            x = x + F.linear(horizontal_position_code(x.shape[3], self.mix.in_features, x.device), self.mix.weight)
        x = self.norm(x)
        logits: Tensor = self.classifier(F.gelu(x))
        return logits.float()


def _seam_preference(columns: int, device: torch.device) -> Tensor:
    """Log odds [columns, 1] for the first view, as each fades out towards its own seam."""
    place = (torch.arange(columns, device=device)[:, None] + 0.5) / columns
    trust = (torch.minimum(place, 1 - place) / SEAM_FADE).clamp(max=1).log()
    return trust - trust.roll(columns // 2, dims=0)


class StaggeredBlend(nn.Module):
    """A narrow head's [B, 2, h, w, K] -> [B, h, w, K]."""

    def forward(self, views: Tensor) -> Tensor:
        second = unstagger(views[:, 1].movedim(-1, 1), 2 * STRIDE).movedim(1, -1)
        return torch.lerp(second, views[:, 0], _seam_preference(views.shape[3], views.device).sigmoid())


class SphericalBlend(nn.Module):
    """[B, 2, h, w, K] -> [B, h, w, K]."""

    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        classes = config.classes
        self.fade = config.narrow
        self.weigh = nn.Sequential(
            WrapConv(2 * classes, classes, 7), nn.GELU(), WrapConv(classes, classes if config.blend_per_class else 1, 3)
        )

    def forward(self, views: Tensor) -> Tensor:
        columns = views.shape[3]
        first, second = views[:, 0], views[:, 1].roll(columns // 2, dims=2)
        preference = self.weigh(torch.cat([first, second], dim=-1)).float()
        if self.fade:
            preference = preference + _seam_preference(columns, views.device)
        return second + torch.sigmoid(preference) * (first - second)


class Head(nn.Module):
    """Taps [B, V, M, 4, h, w, C] -> logits [B, K, H / 4, W / 4], with the padding's rows if the taps have them."""

    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        self.fusion = nn.ModuleList(FusionBlock(config, width) for width in config.tap_widths)
        self.decoder = Decoder(config)
        if config.views == 2:
            self.blend = StaggeredBlend() if config.staggered else SphericalBlend(config)
        # It is saved with the head, and run by `PanoSAMic.fuse`.
        self.depth_side = DepthSide(side) if (side := config.depth_side) else None

    def forward(self, taps: Tensor) -> Tensor:
        used = taps.flatten(0, 1).unbind(2)[-len(self.fusion) :]
        fused = (block(tap) for block, tap in zip(self.fusion, used, strict=True))
        views = self.decoder(fused, taps.shape[1])
        logits: Tensor = self.blend(views) if taps.shape[1] == 2 else views[:, 0]
        return (up(logits) if self.decoder.narrow else logits).permute(0, 3, 1, 2)
