"""Batches of features that the frozen encoder made once, so that each step runs only the head."""

import hashlib
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.errors import InputError
from panoseg.networks import Config
from panoseg.networks.encoders.views import ONE_VIEW
from panoseg_training.augmentation.mosaic import RARITY_POWER, Mosaics, Variant
from panoseg_training.augmentation.transforms import augmented, flipped, recoloured
from panoseg_training.console import console, progress
from panoseg_training.datasets import Dataset, Entry
from panoseg_training.datasets.loading import Sample
from panoseg_training.loop import distributed
from panoseg_training.loop.batches.base import Batch, Batches
from panoseg_training.loop.feature_cache import feature_path, read_features, write_features
from panoseg_training.recipe import Augment, Recipe


class CachedBatches(Batches):
    """The cache holds a few fixed versions of each panorama, called variants, and their labels stay in memory.

    Variant 0 is the panorama as it is. A head with staggered views learns from one view at a time, so its variant 1 is
    the second view. All further variants are augmented.
    """

    variants: dict[Entry, list[Variant]]
    mosaics: Mosaics | None = None

    def __init__(self, recipe: Recipe, dataset: Dataset, config: Config, runtime: Runtime) -> None:
        super().__init__(recipe, dataset, config, runtime)
        assert config.frozen
        self.views = config.frozen.views
        self.cached = replace(config.frozen, views=ONE_VIEW) if self.views.learnt_apart else config.frozen
        # The first variants are not augmented, so alone they would leave `[augment]` with no effect.
        plain, self.count = 1 + self.views.learnt_apart, recipe.cache.variants
        if self.count <= plain and recipe.augment != Augment():
            self.count = plain + 2
        takes_photos = self.cached.views == ONE_VIEW and config.modalities == 1 and not self.cached.encoder.spec.is_sam
        if not (all(entry.is_panorama for entry in dataset.train) or (takes_photos and recipe.cache.strips >= 8)):
            needs = "cache.strips = 8, and a DINOv2 model of RGB alone with one view or a staggered second one"
            raise InputError("more_data", f"learning from ordinary photos needs {needs}")

    def prepare(self) -> Tensor:
        self.variants = self._for_each(self._variants)
        variants = [variant for entry in self.dataset.train for variant in self.variants[entry]]
        pixels = torch.stack([self.meanings.class_pixels(variant.labels) for variant in variants]).sum(0)
        if self.recipe.cache.strips > 1:
            rarity = self.meanings.weights(pixels, RARITY_POWER)
            self.mosaics = Mosaics(variants, rarity, self.cached.encoder.grid, self.recipe.cache.strips)
        self._encode_missing()
        return pixels

    def _encode_missing(self) -> None:
        absent = {
            variant.features: (entry, index)
            for entry, variants in self.variants.items()
            for index, variant in enumerate(variants)
            if not variant.features.exists()
        }
        distributed.barrier()
        if not absent:
            return
        encoder, runtime = frozen_encoder(self.cached.encoder, self.runtime), self.runtime
        console.print(f"Encoding {len(absent)} pictures and variants into {self.recipe.cache.folder}")
        mine = distributed.share(list(absent.values()))
        for entry, index in progress(mine, "Encoding", len(mine)):
            images = self._vary(self._load(entry), entry.is_panorama, index).images(self.config)
            with runtime.computing():
                features = self.cached.encode(encoder, images[None].to(runtime.device), runtime.images_per_pass)
            write_features(features[0, :, :, -self.cached.maps :], self.variants[entry][index].features)
        distributed.barrier()

    def __getitem__(self, step: int) -> Batch:
        draws = (self._draw(position) for position in self._positions(step))
        examples = [self.mosaics.draw(rng) if self.mosaics else self._whole(entry, rng) for entry, rng in draws]
        features, labels = zip(*examples, strict=True)
        return Batch(torch.empty(0), torch.stack(features), torch.stack([self._for_loss(shown) for shown in labels]))

    def _whole(self, entry: Entry, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        variant = self.variants[entry][rng.integers(self.count)]
        features, labels = read_features(variant.features), variant.labels
        # The second view is the first, rolled by half: swapping them rolls the panorama for free.
        if self.recipe.cache.swap_views and len(features) == 2 and rng.random() < 0.5:
            return features.flip(0), labels.roll(labels.shape[1] // 2, 1)
        return features, labels

    def held_out(self, entry: Entry) -> Batch:
        features = torch.cat([read_features(variant.features) for variant in self.variants[entry]])
        return super().held_out(entry)._replace(features=features[None])

    def _variants(self, entry: Entry) -> list[Variant]:
        plain = self._load(entry)
        count = (entry.source and entry.source.variants) or (self.count if entry.is_panorama else 1)
        if entry in self.dataset.held_out:
            count = 1 + self.views.learnt_apart
        samples = (self._vary(plain, entry.is_panorama, index) for index in range(count))
        path = partial(feature_path, self.recipe.cache.folder, self.cached)
        return [Variant(path(sample.images(self.config)), sample.labels, entry.source) for sample in samples]

    def _vary(self, sample: Sample, is_panorama: bool, index: int) -> Sample:
        """The variant with this index. The picture seeds it, and not the run, so that all runs share their variants."""
        if index == 0:
            return sample
        if self.views.learnt_apart and is_panorama:
            if index == 1:
                rgb = self.views.second(sample.rgb.permute(2, 0, 1)).permute(1, 2, 0)
                return Sample(rgb, self.views.second(sample.labels))
            index -= 1
        settings = self.recipe.augment
        rng = np.random.default_rng([int.from_bytes(hashlib.sha256(sample.rgb.numpy().tobytes()).digest()), index])
        mirrored = flipped(sample) if settings.flip and index % 2 else sample
        if not is_panorama:
            return recoloured(mirrored, settings.colour, rng)
        return augmented(mirrored, settings.model_copy(update={"flip": False}), self.dataset.classes, rng, self.cutouts)
