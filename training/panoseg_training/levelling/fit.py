"""Fitting the votes on a frozen encoder's features."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoseg.inputs.levelling.guess import SIZE, PatchFeatures, UpVotes
from panoseg.inputs.source import Array
from panoseg_training.levelling.views import patterns, tilted_views

_PATTERN_GROUPS = 8
_BATCH = 16


class Examples(NamedTuple):
    """One group of views for each panorama, in order, and then some groups of patterns."""

    features: Tensor  # [groups, views, h, w, C]
    ups: Tensor  # [groups, views, 3]


def make_examples(panoramas: Iterable[Array], views: int = 8) -> Examples:
    random, encode = np.random.default_rng(0), PatchFeatures()
    groups = [list(tilted_views(panorama, SIZE, views, random)) for panorama in panoramas]
    groups += [list(patterns(SIZE, views, random)) for _ in range(_PATTERN_GROUPS)]
    features = [encode(torch.tensor(np.stack([picture for picture, _ in group]))).half() for group in groups]
    return Examples(torch.stack(features), torch.tensor(np.array([[up for _, up in group] for group in groups])))


def fit(examples: Examples, epochs: int = 12) -> UpVotes:
    """Each patch's own vote is trained as well as their mean, which makes every picture many examples."""
    torch.manual_seed(0)
    features, ups = examples.features.flatten(0, 1).float(), examples.ups.flatten(0, 1)
    model = UpVotes()
    model.mean.copy_(features.mean(0))
    model.deviation.copy_(features.std((0, 1, 2)))
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(ups)).split(_BATCH)]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=len(batches))
    for batch in batches:
        guess, up = model(features[batch]), ups[batch]
        real = up.any(-1).float()
        each = ((guess.votes - up[:, None, None]).square().sum(-1) * model.shares).sum((1, 2))
        missed = real * (each + (guess.up - up).square().sum(-1))
        optimizer.zero_grad()
        (missed.mean() + 0.3 * F.binary_cross_entropy_with_logits(guess.pattern, 1 - real)).backward()
        optimizer.step()
        schedule.step()
    return model.eval().requires_grad_(False)
