"""Teaches `LearntEdges` to move a trained head's boundaries onto those of the labels, which SAM's masks drew."""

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

STEPS = 2000
CROPS = 4
# In cells. A crop's rim is left out of the loss, as it has no neighbours beyond it.
SIDE, RIM = 32, 4
# The edges know no class, so a crop needs only those that the head finds likeliest in it.
CLASSES = 6


def train_edges(head: CachedHead, dataset: Dataset, steps: int = STEPS) -> LearntEdges:
    usual, examples = LabelMeanings(dataset).usual.byte(), []
    for entry in (entry for entry in dataset.train if entry.is_panorama):
        sample = load_sample(entry, dataset, head.model.config.size, modalities=1)
        labels, images = usual[sample.labels.long()], sample.images(head.model.config)
        cells = labels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
        if len(on_edges := ((cells != cells.roll(2, 0)) | (cells != cells.roll(2, 1)))[2:].nonzero()) > 100:
            logits = head.model.network.training_logits(images[None], head.features(images))[0]
            examples.append((logits.half(), images[0].byte(), labels, on_edges))

    torch.manual_seed(0)
    edges, rng = LearntEdges().requires_grad_(True), np.random.default_rng(0)

    def loss() -> Tensor:
        crops = [_crop(*examples[rng.integers(len(examples))], rng) for _ in range(CROPS)]
        logits, rgb, labels = map(torch.stack, zip(*crops, strict=True))
        inner = (..., slice(STRIDE * RIM, -STRIDE * RIM), slice(STRIDE * RIM, -STRIDE * RIM))
        # A mistake that no nearby cell could mend would otherwise teach only blur.
        log_p = (edges.enlarge(edges.align(logits, rgb), rgb)[inner].exp() + 0.1).log()
        return F.nll_loss(log_p, labels[inner], ignore_index=UNLABELLED)

    optimise(edges, loss, steps, rate=4e-3)
    return edges


def _crop(
    logits: Tensor, rgb: Tensor, labels: Tensor, on_edges: Tensor, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    def window(image: Tensor, top: int, left: int, scale: int) -> Tensor:
        rows = (scale * top + torch.arange(scale * SIDE)).clamp(0, image.shape[-2] - 1)
        return image[..., rows[:, None], (scale * left + torch.arange(scale * SIDE)) % image.shape[-1]]

    top, left = (on_edges[rng.integers(len(on_edges))] - SIDE // 2).tolist()
    # The head has learnt these very pictures. Moving its answer makes it as far off as on a new one.
    down, right = rng.choice([-1, 0, 0, 0, 1], 2)
    logits = window(logits, top + down, left + right, 1).float()
    kept = logits.softmax(0).sum((1, 2)).topk(CLASSES).indices
    places = torch.full((256,), UNLABELLED).index_copy_(0, kept, torch.arange(CLASSES))
    colours = window(rgb, top, left, STRIDE)[rng.permutation(3).tolist()] * float(rng.uniform(0.6, 1.2))
    crop = (logits[kept], colours, places[window(labels, top, left, STRIDE).long()])
    flipped = [axis for axis in (-1, -2) if rng.random() < 0.5]
    return crop[0].flip(flipped), crop[1].flip(flipped), crop[2].flip(flipped)
