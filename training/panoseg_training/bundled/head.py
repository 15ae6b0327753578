"""A trained head's coarse logits for whole pictures, from the feature cache."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.backends.pytorch import Model, frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.networks.encoders import Encoder
from panoseg.networks.encoders.views import ONE_VIEW
from panoseg_training.loop.feature_cache import feature_path, read_features, write_features

# The attention's windows need a number of columns that this divides.
_COLUMNS = 4


class CachedHead:
    """For a model whose second view is staggered. Images are [M, 3, H, W], and the photo comes first."""

    def __init__(self, checkpoint: Checkpoint, cache: Path) -> None:
        self.runtime, self.cache = Runtime.choose("cpu"), cache
        self.model = Model(checkpoint, self.runtime)
        assert self.model.frozen
        self.frozen = self.model.frozen

    def features(self, images: Tensor) -> Tensor:
        """Of a panorama's two views, as a batch of one."""
        return torch.cat([self._view(view) for view in self.frozen.views.of(images[None, :1])[0]])[None]

    @torch.no_grad()
    def photo_logits(self, images: Tensor) -> Tensor:
        """[K, h, w] for an ordinary photo, which the head sees as it did in training: twice, one above the other."""
        features = self._view(images)
        columns = features.shape[-2]
        padded = (torch.arange(columns + -columns % _COLUMNS)).clamp(max=columns - 1)
        features = features[None, ..., padded, :].repeat(1, 1, 1, 1, 2, 1, 1)
        pixels = images.shape[-1] // columns * (len(padded) - columns)
        sheet = F.pad(images, (0, pixels, 0, 0), mode="replicate").repeat(1, 1, 2, 1)
        logits: Tensor = self.model.network(sheet[None], features)[0]
        return logits[:, : logits.shape[1] // 2, : logits.shape[2] * columns // len(padded)]

    def _view(self, images: Tensor) -> Tensor:
        one = replace(self.frozen, views=ONE_VIEW)
        if not (path := feature_path(self.cache, one, images)).exists():
            with self.runtime.computing():
                write_features(one.encode(self._encoder, images[None])[0, :, :, -one.maps :], path)
        return read_features(path)

    @cached_property
    def _encoder(self) -> Encoder:
        return frozen_encoder(self.frozen.encoder, self.runtime)
