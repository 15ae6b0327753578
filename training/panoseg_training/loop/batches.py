"""What the trainer learns from. A batch depends only on the seed and its step, so any process can make its part."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.errors import InputError
from panoseg.networks import Config
from panoseg.networks.encoders.views import ONE_VIEW
from panoseg_training.augmentation.drawing import check_drawing
from panoseg_training.augmentation.mosaic import RARITY_POWER, Mosaics, Variant
from panoseg_training.augmentation.pasting import Cutout, cut_out
from panoseg_training.augmentation.transforms import augmented, flipped, scaled_crop
from panoseg_training.console import ahead, console, progress
from panoseg_training.datasets import Dataset, Entry
from panoseg_training.datasets.loading import Sample, load_sample
from panoseg_training.loop import distributed
from panoseg_training.loop.feature_cache import feature_path, read_features, write_features
from panoseg_training.loop.losses import LabelMeanings
from panoseg_training.recipe import Augment, Recipe

T = TypeVar("T")
# Separate random streams.
ORDER, PANORAMA, CROP = range(3)


class Batch(NamedTuple):
    images: Tensor
    features: Tensor | None
    """What the network takes besides the images, unless its frozen encoder has yet to make it."""
    labels: Tensor


class Batches(torch.utils.data.Dataset[Batch], ABC):
    """Indexed by step: this process's share of that batch."""

    def __init__(self, recipe: Recipe, dataset: Dataset, config: Config, runtime: Runtime) -> None:
        self.recipe, self.dataset, self.config, self.runtime = recipe, dataset, config, runtime
        if recipe.augment.boards or recipe.augment.tripods:
            check_drawing(dataset.classes, config.modalities)
        self.meanings = LabelMeanings(dataset)
        self.cutouts = self._cut_out() if recipe.augment.paste else {}
        self.per_epoch = len(dataset.train) * recipe.augment.crops
        share = recipe.train.batch // distributed.processes()
        self.places = range(distributed.rank() * share, (distributed.rank() + 1) * share)

    @abstractmethod
    def prepare(self) -> Tensor:
        """Reads every file once, so that a bad one stops the run now. Gives each class's training pixels."""

    def held_out(self, entry: Entry) -> Batch:
        """One panorama as a batch, with its labels on the model's grid."""
        sample = self._load(entry)
        return Batch(sample.images(self.config)[None], None, sample.labels)

    def _cut_out(self) -> dict[str, list[Cutout]]:
        """Never from the manifest's `val` pictures, so that a run with them and one without share their cache."""
        names, classes = list(self.recipe.augment.paste), self.dataset.classes
        if self.config.modalities > 1 or not set(names) <= set(classes):
            raise InputError("augment.paste", "needs a model that learns from RGB alone, and names of its classes")
        cutouts: dict[str, list[Cutout]] = {name: [] for name in names}
        entries = [entry for entry in self.dataset.train if not entry.validation]
        entries.sort(key=lambda entry: entry.name)
        for entry, sample in zip(entries, ahead(self._load, entries), strict=True):
            for name in names:
                cutouts[name] += cut_out(sample, classes.index(name), entry.is_panorama)
        if absent := [name for name in names if not cutouts[name]]:
            raise InputError("augment.paste", f"no training picture shows enough of {absent[0]!r} to cut out")
        return cutouts

    def _for_each(self, work: Callable[[Entry], T]) -> dict[Entry, T]:
        mine = distributed.share(self.dataset.train + self.dataset.held_out)
        results = progress(ahead(work, mine), "Checking", len(mine))
        return dict(distributed.gather(list(zip(mine, results, strict=True))))

    def _positions(self, step: int) -> list[int]:
        return [step * self.recipe.train.batch + place for place in self.places]

    def _draw(self, number: int) -> tuple[Entry, np.random.Generator]:
        """The run's n-th panorama. Each epoch shows every one once."""
        epoch, index = divmod(number, len(self.dataset.train))
        order = self._rng(ORDER, epoch).permutation(len(self.dataset.train))
        return self.dataset.train[order[index]], self._rng(PANORAMA, number)

    def _rng(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.train.seed, stream, number])

    def _load(self, entry: Entry) -> Sample:
        return load_sample(entry, self.dataset, self.config.size, self.config.modalities)

    def _for_loss(self, labels: Tensor) -> Tensor:
        step = 1 if self.recipe.loss.full_size else self.config.stride
        return labels[step // 2 :: step, step // 2 :: step]


class ImageBatches(Batches):
    """Network inputs, decoded and augmented afresh at every step."""

    def prepare(self) -> Tensor:
        pixels = self._for_each(lambda entry: self.meanings.class_pixels(self._load(entry).labels))
        return torch.stack([pixels[entry] for entry in self.dataset.train]).sum(0)

    def __getitem__(self, step: int) -> Batch:
        images, labels = zip(*self._examples(step), strict=True)
        return Batch(torch.stack(images), None, torch.stack(labels))

    def _examples(self, step: int) -> Iterator[tuple[Tensor, Tensor]]:
        settings = self.recipe.augment
        for number, positions in groupby(self._positions(step), lambda position: position // settings.crops):
            entry, rng = self._draw(number)
            sample = augmented(self._load(entry), settings, self.dataset.classes, rng, self.cutouts)
            images = sample.images(self.config)
            for position in positions:
                if side := self.config.crop:
                    yield scaled_crop(images, sample.labels, (side, side), settings.scale, self._rng(CROP, position))
                else:
                    yield images, self._for_loss(sample.labels)


class CachedBatches(Batches):
    """Features from the cache, and labels that were decoded once.

    A variant is one fixed version of a panorama, and variant 0 is the panorama as it is. Where a head learns from one
    view at a time, each variant has one view, and variant 1 is the second.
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
            images = self._vary(self._load(entry), index).images(self.config)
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
        count = (entry.source and entry.source.variants) or self.count
        if not entry.is_panorama:
            count = 1
        elif entry in self.dataset.held_out:
            count = 1 + self.views.learnt_apart
        samples = (self._vary(plain, index) for index in range(count))
        path = partial(feature_path, self.recipe.cache.folder, self.cached)
        return [Variant(path(sample.images(self.config)), sample.labels, entry.source) for sample in samples]

    def _vary(self, sample: Sample, index: int) -> Sample:
        """Seeded by the picture and not by the run, so that runs share their variants. Odd ones are mirrored."""
        if index == 0:
            return sample
        if self.views.learnt_apart:
            if index == 1:
                rgb = self.views.second(sample.rgb.permute(2, 0, 1)).permute(1, 2, 0)
                return Sample(rgb, self.views.second(sample.labels))
            index -= 1
        settings = self.recipe.augment
        rng = np.random.default_rng([int.from_bytes(hashlib.sha256(sample.rgb.numpy().tobytes()).digest()), index])
        mirrored = flipped(sample) if settings.flip and index % 2 else sample
        return augmented(mirrored, settings.model_copy(update={"flip": False}), self.dataset.classes, rng, self.cutouts)
