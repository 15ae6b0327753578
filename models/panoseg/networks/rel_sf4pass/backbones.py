"""Four-stage pyramids from transformers, run a stage at a time so that the two streams can meet in between."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from panoseg import hub
from panoseg.errors import ModelError

PerStage = tuple[int, int, int, int]


@dataclass(frozen=True)
class Pyramid:
    block: Literal["mit", "basic", "bottleneck"]
    widths: PerStage
    depths: PerStage
    heads: PerStage
    """Of MiT's attention, and of each stage's fusion."""
    weights: str | None
    """The hub repository with its ImageNet weights."""


PYRAMIDS = {
    "mit-b2": Pyramid("mit", (64, 128, 320, 512), (3, 4, 6, 3), (1, 2, 5, 8), "nvidia/mit-b2"),
    "resnet-18": Pyramid("basic", (64, 128, 256, 512), (2, 2, 2, 2), (1, 2, 4, 8), "microsoft/resnet-18"),
    "resnet-50": Pyramid("bottleneck", (256, 512, 1024, 2048), (3, 4, 6, 3), (1, 2, 4, 8), "microsoft/resnet-50"),
}


class Backbone(nn.Module, ABC):
    model: Any
    embedding_width: int

    @abstractmethod
    def embed(self, pixels: Tensor) -> Tensor:
        """[B, 3, H, W] to the first patch embedding, [B, embedding_width, H/4, W/4]."""

    @abstractmethod
    def stage(self, index: int, features: Tensor) -> Tensor:
        """Stage 0 takes the embedding; each later one halves the grid."""

    def load_pretrained(self, repository: str) -> None:
        try:
            pretrained = hub.transformers_model(type(self.model), repository)
        except OSError as error:
            raise ModelError(f"cannot get the backbone's weights from {repository}: {error}") from error
        self.model.load_state_dict(pretrained.state_dict())


class MixTransformer(Backbone):
    def __init__(self, pyramid: Pyramid) -> None:
        from transformers import SegformerConfig, SegformerModel

        super().__init__()
        self.embedding_width = pyramid.widths[0]
        self.model = SegformerModel(
            SegformerConfig(hidden_sizes=pyramid.widths, depths=pyramid.depths, num_attention_heads=pyramid.heads)
        )

    def embed(self, pixels: Tensor) -> Tensor:
        return _as_grid(*self.model.stages[0].patch_embeddings(pixels))

    def stage(self, index: int, features: Tensor) -> Tensor:
        stage = self.model.stages[index]
        if index > 0:
            output: Tensor = stage(features)
            return output
        height, width = features.shape[-2:]
        tokens = features.flatten(2).mT
        for block in stage.blocks:
            tokens = block(tokens, height, width)
        return _as_grid(stage.layer_norm(tokens), height, width)


class ResNet(Backbone):
    def __init__(self, pyramid: Pyramid) -> None:
        from transformers import ResNetConfig, ResNetModel

        super().__init__()
        self.embedding_width = min(64, pyramid.widths[0])
        self.model = ResNetModel(
            ResNetConfig(
                embedding_size=self.embedding_width,
                hidden_sizes=pyramid.widths,
                depths=pyramid.depths,
                layer_type=pyramid.block,
            )
        )

    def embed(self, pixels: Tensor) -> Tensor:
        embedding: Tensor = self.model.embedder(pixels)
        return embedding

    def stage(self, index: int, features: Tensor) -> Tensor:
        output: Tensor = self.model.encoder.stages[index](features)
        return output


def build_backbone(pyramid: Pyramid) -> Backbone:
    return MixTransformer(pyramid) if pyramid.block == "mit" else ResNet(pyramid)


def _as_grid(tokens: Tensor, height: int, width: int) -> Tensor:
    return torch.unflatten(tokens.mT, 2, (height, width))  # [B, hw, C] -> [B, C, h, w]
