"""CMX with a gate, run over a panorama's regions."""

from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from panoseg.networks.encoders.vit import DEVIATION, MEAN
from panoseg.networks.interface import Network
from panoseg.networks.rel_sf4pass import regions
from panoseg.networks.rel_sf4pass.backbones import Backbone, build_backbone
from panoseg.networks.rel_sf4pass.decoder import Decoder
from panoseg.networks.rel_sf4pass.fusion import Fusion, Rectification
from panoseg.networks.rel_sf4pass.gate import Gate

if TYPE_CHECKING:
    from panoseg.networks.rel_sf4pass.config import RelSF4PassConfig


class RelSF4Pass(Network):
    def __init__(self, config: RelSF4PassConfig) -> None:
        super().__init__()
        self.config, pyramid = config, config.pyramid
        backbones = [build_backbone(pyramid) for _ in range(config.modalities)]
        meetings = list(zip(pyramid.widths, pyramid.heads, strict=True)) if config.modalities == 2 else []
        self.backbones = nn.ModuleList(backbones)
        self.rectifications = nn.ModuleList(Rectification(width) for width, _ in meetings)
        self.fusions = nn.ModuleList(Fusion(width, heads) for width, heads in meetings)
        self.gate = Gate(backbones[0].embedding_width, config.hard_epoch) if config.gate and meetings else None
        self.decoder = Decoder(pyramid.widths, config.decoder_width, config.classes)

    def initialise(self, classes: tuple[str, ...], pretrained: bool) -> None:
        """Both streams start from the backbone's ImageNet weights, if it has a shape that they fit."""
        if pretrained and (repository := self.config.pyramid.weights):
            for backbone in self.backbones:
                cast(Backbone, backbone).load_pretrained(repository)

    def start_epoch(self, epoch: int) -> None:
        """The gate's choice hardens as the epochs pass."""
        if self.gate is not None:
            self.gate.epoch = epoch

    def forward(self, images: Tensor, features: Tensor | None = None) -> Tensor:
        crops = regions.split(images)
        logits = self.cmx(crops.flatten(0, 1)).unflatten(0, (-1, crops.shape[1]))  # [B, 21, K, side, side]
        return regions.merge(logits.float(), self.config.size)

    def training_logits(self, images: Tensor, features: Tensor | None) -> Tensor:
        return self.cmx(images)

    def cmx(self, crops: Tensor) -> Tensor:
        """Crops [B, M, 3, h, w] in 0..255 to logits [B, K, h, w]."""
        mean, std = (crops.new_tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
        backbones = cast(list[Backbone], list(self.backbones))
        streams = [
            backbone.embed(((crops[:, index] - mean) / std).contiguous(memory_format=torch.channels_last))
            for index, backbone in enumerate(backbones)
        ]
        shares = None if self.gate is None else self.gate(*streams)

        stages = []
        for index in range(4):
            streams = [backbone.stage(index, stream) for backbone, stream in zip(backbones, streams, strict=True)]
            if len(streams) == 1:
                stages.append(streams[0])
                continue
            streams = rgb, depth = self.rectifications[index](*streams)
            stages.append(self._fuse(self.fusions[index], rgb, depth, None if shares is None else shares[:, index]))
        return F.interpolate(self.decoder(stages), size=crops.shape[-2:], mode="bilinear")

    def _fuse(self, fusion: nn.Module, rgb: Tensor, depth: Tensor, share: Tensor | None) -> Tensor:
        fused: Tensor
        if share is None:
            fused = fusion(rgb, depth)
        # Training needs every branch's gradient, and an exported graph cannot change shape with its data.
        elif self.training or torch.compiler.is_exporting():
            share = share[:, None, None, None].to(rgb.dtype)
            fused = share * fusion(rgb, depth) + (1 - share) * rgb
        else:
            chosen = share.nonzero()[:, 0]
            fused = rgb.index_put((chosen,), fusion(rgb[chosen], depth[chosen]).to(rgb.dtype)) if len(chosen) else rgb
        return fused
