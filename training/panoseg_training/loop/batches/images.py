"""Batches of pictures, which are decoded and augmented afresh at every step."""

from collections.abc import Iterator
from itertools import groupby

import torch
from torch import Tensor

from panoseg_training.augmentation.transforms import augmented, scaled_crop
from panoseg_training.loop.batches.base import CROP, Batch, Batches


class ImageBatches(Batches):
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
