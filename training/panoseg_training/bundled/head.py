"""A trained head's coarse logits for whole pictures, from the feature cache."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.backends.pytorch import Model, frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.networks.encoders import Encoder
from panoseg.networks.encoders.views import ONE_VIEW
from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN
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

    def blunt(self, dropout: float) -> None:
        """From now on the head drops this share of its channels, and so errs on pictures that it has learnt."""
        for layer in self.model.network.modules():
            if isinstance(layer, nn.Dropout):
                layer.train().p = dropout

    def features(self, images: Tensor) -> Tensor:
        """Of a panorama's two views, as a batch of one."""
        return torch.cat([self._view(view) for view in self.frozen.views.of(images[None, :1])[0]])[None]

    def logits(self, images: Tensor) -> Tensor:
        """[K, h, w] for a panorama or an ordinary photo, from RGB alone."""
        return self._through(self.model.network, images[:1])

    def unaligned_logits(self, images: Tensor) -> Tensor:
        """The same, before their boundaries are moved onto the photo's edges."""
        return self._through(self.model.network.training_logits, images[:1])

    @torch.no_grad()
    def _through(self, network: Callable[[Tensor, Tensor], Tensor], images: Tensor) -> Tensor:
        if images.shape[2:] == self.model.config.size:
            sheet, features = images, self.features(images)
        else:  # The head sees an ordinary photo as it did in training: twice, one above the other.
            features = self._view(images)
            columns, extra = features.shape[-2], -features.shape[-2] % _COLUMNS
            features = features[None, ..., torch.arange(columns + extra).clamp(max=columns - 1), :]
            features = features.repeat(1, 1, 1, 1, 2, 1, 1)
            sheet = F.pad(images, (0, extra * PIXELS_PER_TOKEN, 0, 0), mode="replicate").repeat(1, 1, 2, 1)
        with self.runtime.arithmetic():
            logits = network(sheet[None], features)[0].float()
        rows, columns = (side // self.model.config.stride for side in images.shape[2:])
        return logits[:, :rows, :columns]

    def _view(self, images: Tensor) -> Tensor:
        one = replace(self.frozen, views=ONE_VIEW)
        if not (path := feature_path(self.cache, one, images)).exists():
            with self.runtime.computing():
                write_features(one.encode(self._encoder, images[None])[0, :, :, -one.maps :], path)
        return read_features(path)

    @cached_property
    def _encoder(self) -> Encoder:
        return frozen_encoder(self.frozen.encoder, self.runtime)
