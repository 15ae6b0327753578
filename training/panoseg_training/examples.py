"""What the trainer learns from. A batch depends only on the seed and its step, so any process can make its part."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from panoseg.backends.runtime import Runtime
from panoseg.networks import Config
from panoseg.networks.panosamic import PanoSAMic, PanoSAMicConfig
from panoseg.networks.panosamic.config import STRIDE
from panoseg.networks.panosamic.views import stagger
from panoseg.networks.rel_sf4pass import RelSF4PassConfig
from panoseg_training import distributed
from panoseg_training.augment import augmented, flipped, scaled_crop
from panoseg_training.console import ahead, console, progress
from panoseg_training.datasets import Dataset, Entry
from panoseg_training.features import feature_path, read_features, write_features
from panoseg_training.mosaic import Mosaics, Variant
from panoseg_training.props import check_props
from panoseg_training.recipe import Recipe
from panoseg_training.samples import Sample, load_sample

T = TypeVar("T")
# Separate random streams.
ORDER, PANORAMA, CROP = range(3)


class Examples(torch.utils.data.Dataset[tuple[Tensor, ...]], ABC):
    """Indexed by step: this process's share of that batch, as inputs and labels."""

    def __init__(self, recipe: Recipe, dataset: Dataset, config: Config) -> None:
        self.recipe = recipe
        self.dataset = dataset
        self.config = config
        if recipe.augment.boards or recipe.augment.tripods:
            check_props(dataset.classes, config.modalities)
        self.per_epoch = len(dataset.train) * recipe.augment.crops
        share = recipe.train.batch // distributed.processes()
        self.places = range(distributed.rank() * share, (distributed.rank() + 1) * share)

    @abstractmethod
    def prepare(self) -> Tensor:
        """Reads every file once, so that a bad one stops the run now. Gives each class's training pixels."""

    def held_out(self, entry: Entry) -> tuple[Tensor, Tensor]:
        """A panorama's images as a batch of one, and its labels on the model's grid."""
        sample = self._load(entry)
        return sample.images(self.config)[None], sample.labels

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
        return labels if self.recipe.loss.full_size else labels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]

    def _count(self, labels: Tensor) -> Tensor:
        return torch.bincount(labels.flatten(), minlength=256)[: self.config.classes]


class ImageExamples(Examples):
    """Network inputs, decoded and augmented afresh at every step."""

    def prepare(self) -> Tensor:
        pixels = self._for_each(lambda entry: self._count(self._load(entry).labels))
        return torch.stack([pixels[entry] for entry in self.dataset.train]).sum(0)

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        images, labels = zip(*self._examples(step), strict=True)
        return torch.stack(images), torch.stack(labels)

    def _examples(self, step: int) -> Iterator[tuple[Tensor, Tensor]]:
        settings = self.recipe.augment
        for number, positions in groupby(self._positions(step), lambda position: position // settings.crops):
            entry, rng = self._draw(number)
            sample = augmented(self._load(entry), settings, self.dataset.classes, rng)
            images = sample.images(self.config)
            for position in positions:
                if isinstance(self.config, RelSF4PassConfig):
                    size = (self.config.region, self.config.region)
                    yield scaled_crop(images, sample.labels, size, settings.scale, self._rng(CROP, position))
                else:
                    yield images, self._for_loss(sample.labels)


class CachedExamples(Examples):
    """Taps from the feature cache, and labels that were decoded once. Variant 0 is the panorama as it is.

    A staggered head's variants have one view each, and variant 1 is its second view.
    """

    config: PanoSAMicConfig
    variants: dict[Entry, list[Variant]]
    mosaics: Mosaics | None = None

    @property
    def cached(self) -> PanoSAMicConfig:
        """The config that one file's taps are of."""
        return replace(self.config, views=1) if self.config.staggered else self.config

    def prepare(self) -> Tensor:
        """Finds every variant's file and labels. Gives each class's training pixels."""
        self.variants = self._for_each(self._variants)
        variants = [variant for entry in self.dataset.train for variant in self.variants[entry]]
        pixels = torch.stack([self._count(variant.labels) for variant in variants]).sum(0)
        if self.recipe.cache.strips > 1:
            self.mosaics = Mosaics(variants, pixels, self.config.grid[1], self.recipe.cache.strips)
        return pixels

    def missing(self) -> list[tuple[Entry, int]]:
        """The variants that are not in the cache yet, the same list on every process."""
        absent = {
            variant.features: (entry, index)
            for entry, variants in self.variants.items()
            for index, variant in enumerate(variants)
            if not variant.features.exists()
        }
        distributed.barrier()
        return list(absent.values())

    def encode(self, missing: list[tuple[Entry, int]], runtime: Runtime) -> None:
        network = PanoSAMic(self.cached)
        network.load_pretrained()
        network.to(runtime.device).eval()
        console.print(f"Encoding {len(missing)} panoramas and variants into {self.recipe.cache.folder}")
        mine = distributed.share(missing)
        for entry, index in progress(mine, "Encoding", len(mine)):
            images = self._vary(self._load(entry), index).images(self.config)
            with runtime.computing():
                taps = network.encode(images[None].to(runtime.device), runtime.images_per_pass)
            write_features(taps[0], self.variants[entry][index].features)
        distributed.barrier()

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        draws = (self._draw(position) for position in self._positions(step))
        examples = [self.mosaics.draw(rng) if self.mosaics else self._whole(entry, rng) for entry, rng in draws]
        taps, labels = zip(*examples, strict=True)
        return torch.stack(taps), torch.stack([self._for_loss(shown) for shown in labels])

    def _whole(self, entry: Entry, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        variant = self.variants[entry][rng.integers(self.recipe.cache.variants)]
        taps, labels = read_features(variant.features), variant.labels
        # The second view is the first, rolled by half: swapping them rolls the panorama for free.
        if self.recipe.cache.swap_views and len(taps) == 2 and rng.random() < 0.5:
            return taps.flip(0), labels.roll(labels.shape[1] // 2, 1)
        return taps, labels

    def plain_taps(self, entry: Entry) -> Tensor:
        """Of a held-out panorama, as a batch of one."""
        return torch.cat([read_features(variant.features) for variant in self.variants[entry]])[None]

    def _variants(self, entry: Entry) -> list[Variant]:
        plain = self._load(entry)
        count = 1 + self.config.staggered if entry in self.dataset.held_out else self.recipe.cache.variants
        return [
            Variant(feature_path(self.recipe.cache.folder, self.cached, sample.images(self.config)), sample.labels)
            for sample in (self._vary(plain, index) for index in range(count))
        ]

    def _vary(self, sample: Sample, index: int) -> Sample:
        """Seeded by the picture and not by the run, so that runs share their variants. Odd ones are mirrored."""
        if index == 0:
            return sample
        if self.config.staggered:
            if index == 1:
                return Sample(stagger(sample.rgb.permute(2, 0, 1)).permute(1, 2, 0), stagger(sample.labels))
            index -= 1
        settings = self.recipe.augment
        rng = np.random.default_rng([int.from_bytes(hashlib.sha256(sample.rgb.numpy().tobytes()).digest()), index])
        mirrored = flipped(sample) if settings.flip and index % 2 else sample
        return augmented(mirrored, settings.model_copy(update={"flip": False}), self.dataset.classes, rng)
