"""What a depth side learns from: labelled depth, often damaged, beside the logits of a simulated RGB model."""

import torch
from torch import Tensor

from panoseg_training.augmentation.depth_faults import damaged, misplaced, simulated_logits
from panoseg_training.augmentation.transforms import augmented
from panoseg_training.datasets import Entry
from panoseg_training.datasets.loading import Sample
from panoseg_training.loop.batches.base import Batch, Batches

# The share of examples whose depth does not belong to the photo, so that the network learns when to ignore depth.
MISPLACED = 0.15


class DepthBatches(Batches):
    """Each example has two maps of labels, [B, 2, h, w]: the depth map's and the photo's, which may differ."""

    samples: dict[Entry, Sample]

    def prepare(self) -> Tensor:
        """Keeps every sample in memory, as decoding one takes longer than learning from it."""
        self.samples = self._for_each(self._load)
        return self.meanings.class_pixels(torch.stack([self.samples[entry].labels for entry in self.dataset.train]))

    def __getitem__(self, step: int) -> Batch:
        return Batch(*map(torch.stack, zip(*map(self._example, self._positions(step)), strict=True)))

    def _example(self, position: int) -> tuple[Tensor, Tensor, Tensor]:
        entry, rng = self._draw(position)
        photo = scan = augmented(self.samples[entry], self.recipe.augment, self.dataset.classes, rng)
        if rng.random() < MISPLACED:
            scan = misplaced(photo, self.samples[self.dataset.train[rng.integers(len(self.dataset.train))]], rng)
        from_rgb = simulated_logits(photo.labels, self.config.classes, rng)
        return damaged(scan, rng).images(self.config), from_rgb, torch.stack([scan.labels, photo.labels])
