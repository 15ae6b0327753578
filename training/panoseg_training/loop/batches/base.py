"""What all kinds of batches share. A batch depends only on the seed and its step, so any process can make its part."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from panoseg.backends.runtime import Runtime
from panoseg.errors import InputError
from panoseg.networks import Config
from panoseg_training.augmentation.drawing import check_drawing
from panoseg_training.augmentation.pasting import Cutout, cut_out
from panoseg_training.console import ahead, progress
from panoseg_training.datasets import Dataset, Entry
from panoseg_training.datasets.loading import Sample, load_sample
from panoseg_training.loop import distributed
from panoseg_training.loop.losses import LabelMeanings
from panoseg_training.recipe import Recipe

# Each of these has random numbers of its own, so that a change to one leaves the others as they were.
ORDER, PANORAMA, CROP = range(3)


class Batch(NamedTuple):
    images: Tensor
    features: Tensor | None
    """What the network takes besides the images, unless its frozen encoder has yet to make it."""
    labels: Tensor


class Batches(torch.utils.data.Dataset[Batch], ABC):
    """`batches[step]` is this process's share of that step's batch."""

    def __init__(self, recipe: Recipe, dataset: Dataset, config: Config, runtime: Runtime) -> None:
        self.recipe, self.dataset, self.config, self.runtime = recipe, dataset, config, runtime
        check_drawing(recipe.augment, dataset.classes, config.modalities)
        self.meanings = LabelMeanings(dataset)
        self.cutouts = self._cut_out() if recipe.augment.paste else {}
        self.per_epoch = len(dataset.train) * recipe.augment.crops
        share = recipe.train.batch // distributed.processes()
        self.places = range(distributed.rank() * share, (distributed.rank() + 1) * share)

    @abstractmethod
    def prepare(self) -> Tensor:
        """Reads every file once, so that a bad one stops the run now. Returns how many pixels each class has."""

    def held_out(self, entry: Entry) -> Batch:
        """A held-out panorama as a batch of one, with its labels at the model's size."""
        sample = self._load(entry)
        return Batch(sample.images(self.config)[None], None, sample.labels)

    def _cut_out(self) -> dict[str, list[Cutout]]:
        """What there is to paste of each class.

        Nothing is cut from the manifest's `val` pictures, so a run that trains on them shares its cache with one that
        holds them out.
        """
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

    def _for_each[T](self, work: Callable[[Entry], T]) -> dict[Entry, T]:
        mine = distributed.share(self.dataset.train + self.dataset.held_out)
        results = progress(ahead(work, mine), "Checking", len(mine))
        return dict(distributed.gather(list(zip(mine, results, strict=True))))

    def _positions(self, step: int) -> list[int]:
        return [step * self.recipe.train.batch + place for place in self.places]

    def _draw(self, number: int) -> tuple[Entry, np.random.Generator]:
        """The run's n-th panorama, and a generator to augment it with. Each epoch shows every panorama once."""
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
