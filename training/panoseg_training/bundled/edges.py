"""Teaches `LearntEdges` to move a trained head's boundaries onto those of the labels, which SAM or people drew."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.networks.compact.edges import LearntEdges
from panoseg.networks.panosamic.network import STRIDE
from panoseg_training.bundled.head import CachedHead
from panoseg_training.bundled.optimise import optimise
from panoseg_training.datasets import UNLABELLED, Dataset
from panoseg_training.datasets.loading import load_sample
from panoseg_training.loop.losses import LabelMeanings

STEPS = 5000
CROPS = 4
SHARE_OF_PHOTOS = 0.3
# In cells. A crop's rim is left out of the loss, as it has no neighbours beyond it.
SIDE, RIM = 40, 4
# The edges know no class, so a crop needs only those that the head finds likeliest in it.
CLASSES = 5


class Example(NamedTuple):
    logits: Tensor
    rgb: Tensor
    labels: Tensor
    on_edges: Tensor
    """[n, 2]: the cells where two classes meet."""


def train_edges(head: CachedHead, dataset: Dataset, steps: int = STEPS) -> LearntEdges:
    panoramas, photos = (list(_examples(head, dataset, of_panoramas)) for of_panoramas in (True, False))
    torch.manual_seed(0)
    edges, rng = LearntEdges().requires_grad_(True), np.random.default_rng(0)

    def loss() -> Tensor:
        pools = [photos if photos and rng.random() < SHARE_OF_PHOTOS else panoramas for _ in range(CROPS)]
        crops = [_crop(pool[rng.integers(len(pool))], rng) for pool in pools]
        logits, rgb, labels = map(torch.stack, zip(*crops, strict=True))
        inner = (..., slice(STRIDE * RIM, -STRIDE * RIM), slice(STRIDE * RIM, -STRIDE * RIM))
        with head.runtime.arithmetic():
            enlarged = edges.enlarge(edges.align(logits, rgb), rgb)[inner]
        # A mistake that no nearby cell could mend would otherwise teach only blur.
        return F.nll_loss((enlarged.softmax(1) + 0.1).log(), labels[inner], ignore_index=UNLABELLED)

    optimise(edges, loss, steps, rate=3e-3)
    return edges


def _examples(head: CachedHead, dataset: Dataset, of_panoramas: bool) -> Iterator[Example]:
    usual = LabelMeanings(dataset).usual.byte()
    for entry in (entry for entry in dataset.train if entry.is_panorama == of_panoramas):
        sample = load_sample(entry, dataset, head.model.config.size, modalities=1)
        labels, images = usual[sample.labels.long()], sample.images(head.model.config)
        cells = labels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
        others = torch.stack([cells.roll(2, 0), cells.roll(2, 1)])
        on_edges = ((cells != others) & (others.maximum(cells) != UNLABELLED)).any(0)[2:].nonzero()
        if len(on_edges) > 50 and min(cells.shape) > SIDE + 1:
            yield Example(head.unaligned_logits(images).half(), images[0].byte(), labels, on_edges)


def _crop(example: Example, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    def window(image: Tensor, corner: np.ndarray, scale: int) -> Tensor:
        top, left = scale * corner
        return image[..., top : top + scale * SIDE, left : left + scale * SIDE]

    centre = example.on_edges[rng.integers(len(example.on_edges))].numpy() + rng.integers(-8, 9, 2)
    corner = (centre - SIDE // 2).clip(1, np.subtract(example.logits.shape[1:], SIDE + 1))
    # The head has learnt these very pictures. Moving its answer makes it as far off as on a new one.
    logits = window(example.logits, corner + rng.choice([-1, 0, 0, 0, 1], 2), 1).float()
    kept = logits.softmax(0).sum((1, 2)).topk(CLASSES).indices
    places = torch.full((256,), UNLABELLED).index_copy_(0, kept, torch.arange(CLASSES))
    channels = rng.permutation(3).tolist() if rng.random() < 0.3 else [0, 1, 2]
    colours = window(example.rgb, corner, STRIDE)[channels] * float(rng.uniform(0.7, 1.2))
    labels, mirror = places[window(example.labels, corner, STRIDE).long()], [-1] * rng.integers(2)
    return logits[kept].flip(mirror), colours.flip(mirror), labels.flip(mirror)
