"""The trained part of PanoSAMic: a fusion block for each feature map, the decoder, and the blend of the two views."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.interface import Network
from panoseg.networks.layers import MapNorm, WrapConv, up
from panoseg.networks.panosamic.attention import attention_layers

if TYPE_CHECKING:
    from panoseg.networks.panosamic.config import PanoSAMicConfig

STRIDE = 4


class FusionBlock(nn.Module):
    """[N, M, h, w, C] -> [N, 2h, 2w, neck_widths[1]]. The paper's last enlargement is left to the decoder."""

    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        *_, rows, columns, width = config.frozen.features_shape
        middle, out = config.neck_widths
        self.norm: nn.Module = MapNorm(rows, columns, width)
        self.attention = attention_layers(config.attention, width * config.modalities, columns)
        self.mix = nn.Linear(width * config.modalities, width, bias=False)
        self.mix_norm: nn.Module = MapNorm(rows, columns, width)
        self.dropout = nn.Dropout(config.dropout)
        self.reduce: nn.Module = nn.Linear(width, middle, bias=False)
        self.reduce_norm: nn.Module = MapNorm(rows, columns, middle)
        self.out = nn.Linear(middle, out, bias=False)
        self.out_norm: nn.Module = MapNorm(2 * rows, 2 * columns, out)

    def forward(self, features: Tensor) -> Tensor:
        x = self.norm(features).permute(0, 2, 3, 1, 4).flatten(3)  # [N, h, w, M C]
        if self.attention:
            x = self.attention(x).add_(x)
        x = self.dropout(F.gelu(self.mix_norm(self.mix(x))))
        x = self.reduce_norm(self.reduce(x))
        # A 1 x 1 convolution commutes with `up`, and is a quarter of the work before it.
        fused: Tensor = self.out_norm(up(self.out(x)))
        return fused


def fuse_each(blocks: nn.ModuleList, features: Tensor) -> Iterator[Tensor]:
    """Each block's output for its own map of the features [B, V, M, maps, h, w, C], one at a time to save memory."""
    maps = features.flatten(0, 1).unbind(2)[-len(blocks) :]
    return (block(one) for block, one in zip(blocks, maps, strict=True))


def mixed(layer: nn.Linear, fused: Iterable[Tensor], count: int) -> Tensor:
    """`layer` of the maps laid side by side. It is linear, so it can take them one at a time."""
    x: Tensor = layer.bias
    for one, weight in zip(fused, layer.weight.chunk(count, dim=1), strict=True):
        x = x + F.linear(one, weight)
    return x


def horizontal_position_code(columns: int, width: int, device: torch.device) -> Tensor:
    """[2 views, 1, columns, width]."""
    rates = 10000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(columns, device=device)[:, None] * rates
    code = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return torch.stack([code, code.roll(columns // 2, dims=0)])[:, None]


class Decoder(nn.Module):
    """The fused maps, each [B V, 2h, 2w, C] -> each view's logits [B, V, 4h, 4w, K]."""

    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        self.maps, self.views = config.taps, config.views
        rows, columns = config.frozen.encoder.grid
        self.mix = nn.Linear(config.taps * config.neck_widths[1], config.decoder_width)
        self.norm = MapNorm(4 * rows, 4 * columns, config.decoder_width)
        self.classifier = nn.Linear(config.decoder_width, config.classes)

    def forward(self, fused: Iterable[Tensor]) -> Tensor:
        # `mix` runs before the enlargement, and on the position code alone.
        x = up(mixed(self.mix, fused, self.maps)).unflatten(0, (-1, self.views))
        if self.views == 2:
            x = x + F.linear(horizontal_position_code(x.shape[3], self.mix.in_features, x.device), self.mix.weight)
        x = self.norm(x)
        logits: Tensor = self.classifier(F.gelu(x))
        return logits.float()


class SphericalBlend(nn.Module):
    """[B, 2, h, w, K] -> [B, h, w, K]. `prior` is added to the log odds for the first view."""

    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        classes = config.classes
        self.weigh = nn.Sequential(
            WrapConv(2 * classes, classes, 7), nn.GELU(), WrapConv(classes, classes if config.blend_per_class else 1, 3)
        )

    def forward(self, views: Tensor, prior: Tensor | float = 0) -> Tensor:
        first, second = views[:, 0], views[:, 1].roll(views.shape[3] // 2, dims=2)
        preference = self.weigh(torch.cat([first, second], dim=-1)).float() + prior
        return second + torch.sigmoid(preference) * (first - second)


class PanoSAMic(Network):
    def __init__(self, config: PanoSAMicConfig) -> None:
        super().__init__()
        self.fusion = nn.ModuleList(FusionBlock(config) for _ in range(config.taps))
        self.decoder = Decoder(config)
        self.blend = SphericalBlend(config) if config.views == 2 else None

    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        """Below the picture's rows, the logits have those of SAM's padding."""
        assert features is not None
        views = self.decoder(fuse_each(self.fusion, features))
        logits: Tensor = self.blend(views) if self.blend else views[:, 0]
        return logits.permute(0, 3, 1, 2)

    def enlarge(self, logits: Tensor, images: Tensor) -> Tensor:
        height = STRIDE * logits.shape[3] // 2
        needed = logits[:, :, : height // STRIDE + 1].contiguous()
        return F.interpolate(needed, scale_factor=STRIDE, mode="bilinear")[:, :, :height]
