"""From one tap of every modality to one feature map."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.layers import WrapConv, up
from panoseg.networks.panosamic.attention import ChannelAttention, SpatialAttention
from panoseg.networks.panosamic.config import PanoSAMicConfig


class TapProjection(nn.Module):
    """A narrow head's first step. Each token is normed alone, as a few of DINOv2's are hundreds of times longer."""

    def __init__(self, config: PanoSAMicConfig, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(config.spec.width, width, bias=False)
        self.row_bias = nn.Parameter(torch.zeros(config.grid[0], 1, width))
        self.dropout = nn.Dropout(config.dropout)
        self.seen = nn.BatchNorm1d(config.spec.width, affine=False, momentum=None) if config.norms == "token" else None

    def forward(self, tap: Tensor) -> Tensor:
        tokens = F.layer_norm(tap.float(), tap.shape[-1:], eps=1e-6)
        # Dropping a column of the weight drops that channel of every token, for almost no work.
        weight = self.linear.weight * self.dropout(torch.ones_like(self.linear.weight[0]))
        if self.seen is None:
            return F.linear(tokens, weight) + self.row_bias
        # Each channel is standardised by all that training has seen of it, which folds into the weight too.
        if self.training:
            self.seen(tokens.flatten(0, -2)[::7])
        mean, variance = self.seen.get_buffer("running_mean"), self.seen.get_buffer("running_var")
        weight = weight * torch.rsqrt(variance + 1e-4)
        return F.linear(tokens, weight, -(weight * mean).sum(1)) + self.row_bias


def _context_conv(inputs: int, outputs: int) -> WrapConv:
    """3 x 3, but starting as 1 x 1: random neighbours blur, and a few dozen panoramas never quite undo that."""
    layer = WrapConv(inputs, outputs, 3)
    layer.conv.weight.data = F.pad(3 * layer.conv.weight.data[..., 1:2, 1:2], (1, 1, 1, 1))
    return layer


class FusionBlock(nn.Module):
    """[N, M, h, w, C] -> [N, 2h, 2w, neck_widths[1]]. The paper's last enlargement is left to the decoder."""

    def __init__(self, config: PanoSAMicConfig, width: int) -> None:
        super().__init__()
        joined = width * config.encoded
        middle, out = config.neck_widths
        cell = max(1, config.grid[1] // 16) if config.attention == "moving" else None

        self.projection = TapProjection(config, width) if config.narrow else nn.Identity()
        self.norm = config.norm(width)
        self.attention = nn.Sequential()
        if config.attention != "none":
            self.attention.add_module("channel", ChannelAttention(joined, cell))
        if config.attention in ("moving", "cbam"):
            self.attention.add_module("spatial", SpatialAttention(cell))
        self.mix = nn.Linear(joined, width, bias=False)
        self.mix_norm = config.norm(width)
        self.dropout = nn.Dropout(config.dropout)
        self.reduce = _context_conv(width, middle) if config.narrow else nn.Linear(width, middle, bias=False)
        self.reduce_norm = config.norm(middle)
        self.out = nn.Linear(middle, out, bias=False)
        self.out_norm = config.norm(out, scale=2)

    def forward(self, tap: Tensor) -> Tensor:
        x = self.norm(self.projection(tap)).permute(0, 2, 3, 1, 4).flatten(3)  # [N, h, w, M C]
        if self.attention:
            x = self.attention(x).add_(x)
        x = self.dropout(F.gelu(self.mix_norm(self.mix(x))))
        x = self.reduce_norm(self.reduce(x))
        # A 1 x 1 convolution commutes with `up`, and is a quarter of the work before it.
        fused: Tensor = self.out_norm(up(self.out(x)))
        return fused
