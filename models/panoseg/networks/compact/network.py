"""The compact network's layers.

Unlike PanoSAMic, it first projects each feature map to a few channels. It knows rows but not columns: its norms have
one weight for each channel, and a bias for each row replaces the horizontal position code. Each fusion block looks at
3 x 3 tokens, each view fades out towards its own seam, and the boundaries are moved onto the photo's edges.
"""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.compact.edges import ColourEdges, LearntEdges, enlarge_smoothly
from panoseg.networks.encoders.views import Views
from panoseg.networks.interface import Network
from panoseg.networks.layers import MapNorm, WrapConv, up
from panoseg.networks.panosamic.attention import attention_layers
from panoseg.networks.panosamic.network import STRIDE, FusionBlock, SphericalBlend, fuse_each, mixed

if TYPE_CHECKING:
    from panoseg.networks.compact.config import CompactConfig

# The share of the width, on each side of its seam, over which a view fades out.
SEAM_FADE = 1 / 8
ADDED_WIDTH = 32
# The log odds that an added class starts from. It is rare, and should stay away from what it has never seen.
ADDED_PRIOR = -4


class Projection(nn.Module):
    """Each token is normed alone first, as a few of DINOv2's are hundreds of times longer than the rest."""

    def __init__(self, config: CompactConfig, width: int) -> None:
        super().__init__()
        *_, rows, _, channels = config.frozen.features_shape
        self.linear = nn.Linear(channels, width, bias=False)
        self.row_bias = nn.Parameter(torch.zeros(rows, 1, width))
        self.dropout = nn.Dropout(config.dropout)
        self.seen = nn.BatchNorm1d(channels, affine=False, momentum=None) if config.norms == "token" else None

    def forward(self, features: Tensor) -> Tensor:
        tokens = F.layer_norm(features.float(), features.shape[-1:], eps=1e-6)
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


class CompactFusionBlock(FusionBlock):
    """The paper's steps after a projection, with layers of its own."""

    def __init__(self, config: CompactConfig, width: int) -> None:
        nn.Module.__init__(self)
        middle, out = config.neck_widths
        self.projection = Projection(config, width)
        self.norm = _norm(config, width)
        self.attention = attention_layers(config.attention, width * config.modalities, config.frozen.encoder.grid[1])
        self.mix, self.mix_norm = nn.Linear(width * config.modalities, width, bias=False), _norm(config, width)
        self.dropout = nn.Dropout(config.dropout)
        self.reduce, self.reduce_norm = _context_conv(width, middle), _norm(config, middle)
        self.out, self.out_norm = nn.Linear(middle, out, bias=False), _norm(config, out)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.projection(features))


class AddedClasses(nn.Module):
    """The log odds [B, count, h, w] of classes that were added later, against all the earlier ones together.

    It reads only the encoder's last feature map, so it learns from a few photos and leaves the head as it was.
    """

    def __init__(self, config: CompactConfig, count: int) -> None:
        super().__init__()
        self.views = config.frozen.views
        self.projection = Projection(config.changed(norms="token"), ADDED_WIDTH)
        self.classifier = WrapConv(ADDED_WIDTH, count, 3)

    def forward(self, features: Tensor) -> Tensor:
        tokens = F.gelu(self.projection(features[:, :, 0, -1].flatten(0, 1)))
        views = up(self.classifier(tokens).float()).unflatten(0, features.shape[:2])  # [B, V, 2h, 2w, count]
        return up(_blended(views, self.views)).permute(0, 3, 1, 2) + ADDED_PRIOR


class Compact(Network):
    def __init__(self, config: CompactConfig) -> None:
        super().__init__()
        self.added = nn.ModuleList(AddedClasses(config, count) for count in config.added)
        config = config.changed(classes=config.classes - sum(config.added), added=())
        self.views = config.frozen.views
        self.fusion = nn.ModuleList(CompactFusionBlock(config, width) for width in config.widths)
        self.mix = nn.Linear(config.taps * config.neck_widths[1], config.decoder_width)
        self.norm = _norm(config, config.decoder_width)
        self.classifier = nn.Linear(config.decoder_width, config.classes)
        learns_blend = config.views == 2 and not config.frozen.views.learnt_apart
        self.blend = SphericalBlend(config) if learns_blend else None
        self.edges = LearntEdges() if config.edges == "learnt" else ColourEdges()

    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        return self.edges.align(self.training_logits(images, features), images[:, 0])

    def training_logits(self, images: Tensor, features: Tensor | None) -> Tensor:
        assert features is not None
        x = mixed(self.mix, fuse_each(self.fusion, features), len(self.fusion)).unflatten(0, (-1, features.shape[1]))
        views = self.classifier(F.gelu(self.norm(x))).float()  # [B, V, 2h, 2w, K]
        logits = up(self.blend_views(views)).permute(0, 3, 1, 2)
        for layer in self.added:
            logits = torch.cat([logits.log_softmax(1), layer(features)], dim=1)
        return logits

    def blend_views(self, views: Tensor) -> Tensor:
        return self.blend.forward(views, _seam_odds(views)) if self.blend else _blended(views, self.views)

    def enlarge(self, logits: Tensor, images: Tensor) -> Tensor:
        return enlarge_smoothly(logits) if self.training else self.edges.enlarge(logits, images[:, 0])


def _seam_odds(views: Tensor) -> Tensor:
    """The log odds for trusting the first of two views [B, 2, h, w, K], in each column."""
    columns = views.shape[3]
    place = (torch.arange(columns, device=views.device)[:, None] + 0.5) / columns
    trust = (torch.minimum(place, 1 - place) / SEAM_FADE).clamp(max=1).log()
    return trust - trust.roll(columns // 2, dims=0)


def _blended(views: Tensor, kind: Views) -> Tensor:
    if views.shape[1] == 1:
        return views[:, 0]
    second = kind.restore(views[:, 1].movedim(-1, 1), 2 * STRIDE).movedim(1, -1)
    return torch.lerp(second, views[:, 0], _seam_odds(views).sigmoid())


def _norm(config: CompactConfig, width: int) -> nn.Module:
    return nn.LayerNorm(width) if config.norms == "token" else MapNorm(width)


def _context_conv(inputs: int, outputs: int) -> WrapConv:
    """3 x 3, but starting as 1 x 1: random neighbours blur, and a few dozen panoramas never quite undo that."""
    layer = WrapConv(inputs, outputs, 3)
    layer.conv.weight.data = F.pad(3 * layer.conv.weight.data[..., 1:2, 1:2], (1, 1, 1, 1))
    return layer
