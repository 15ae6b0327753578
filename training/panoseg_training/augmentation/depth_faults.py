"""What a depth side must cope with: an RGB model that errs, and depth that is damaged or belongs elsewhere.

The RGB model is simulated from the labels. So the depth side never sees a rendered photo, and fits any RGB model.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.geometry.normals import MISSING_NORMAL
from panoseg_training.augmentation.transforms import flipped, rolled
from panoseg_training.datasets.loading import Sample

Rng = np.random.Generator


def simulated_logits(labels: Tensor, classes: int, rng: Rng) -> Tensor:
    """Log probabilities [K, h, w] with blurred edges, small things lost in their surroundings, and wrong patches."""
    size = (len(labels), labels.shape[1])
    truth = (labels[1::2, 1::2] == torch.arange(classes)[:, None, None]).float()[None]
    near = F.avg_pool2d(truth, 2)
    coarse = (near.shape[2], near.shape[3])
    around = F.interpolate(F.avg_pool2d(near, 6, 2, 2, count_include_pad=False), coarse, mode="bilinear")
    attention = (rng.uniform(0.3, 0.9) + 0.45 * _waves(classes, 3, coarse, rng)).clamp(0, 1)
    logits = 4 * attention * near + 3.5 * around + 0.4 * (near.mean((2, 3), keepdim=True) + 0.003).log()
    logits += rng.uniform(0.3, 0.8) * (_waves(classes, 6, coarse, rng) + 0.6 * _waves(classes, 16, coarse, rng))
    return F.interpolate(rng.uniform(0.9, 1.6) * logits, size, mode="bilinear")[0].log_softmax(0)


def misplaced(sample: Sample, other: Sample, rng: Rng) -> Sample:
    """Depth from a scanner that faced another way, or stood in another room, with its own labels."""
    width = sample.labels.shape[1]
    slightly = rolled(sample, int(rng.choice([-1, 1]) * rng.integers(1, width // 16 + 1)))
    return (slightly, rolled(sample, int(rng.integers(width))), flipped(sample), other)[rng.integers(4)]


def damaged(sample: Sample, rng: Rng) -> Sample:
    """Each fault is rare and mostly mild. Half of the samples have no normals."""
    assert sample.depth is not None
    depth, size = sample.depth, (len(sample.depth), sample.depth.shape[1])

    def strength(chance: float) -> float:
        return float(rng.random() ** 2) if rng.random() < chance else 0

    def waves(rows: int) -> Tensor:
        return _waves(1, rows, size, rng)[0, 0]

    known = depth > 0
    if share := strength(0.3):  # Smoothed, as by meshing or a network that guesses depth.
        side = 3 + 2 * int(3 * share)
        total, count = F.avg_pool2d(torch.stack([depth, known.float()]), side, 1, side // 2)
        depth = total / count.clamp(min=1e-6)
    if share := strength(0.4):
        depth = depth * (share * (0.12 * waves(3) + 0.03 * waves(12)) + 0.002 * waves(40)).exp()
    if share := strength(0.25):
        depth = depth * (0.1 * share * waves(size[0])).exp()
    if share := strength(0.03):
        depth = depth * (share * waves(int(rng.choice([4, 20, size[0]])))).exp()
    if share := strength(0.04):
        depth = F.interpolate(F.interpolate(depth[None, None], scale_factor=0.5 - 0.3 * share), size)[0, 0]
    if share := strength(0.1):
        depth = (depth / (0.02 + 0.3 * share)).round() * (0.02 + 0.3 * share)
    if share := strength(0.3):
        known &= waves(int(rng.choice([3, 8, 30]))) < 1.5 - 2 * share
    if rng.random() < 0.3:
        top, bottom = (rng.uniform(0.05, 0.25, 2) * size[0]).astype(int)
        known[:top] = known[-bottom:] = False
    return replace(sample, depth=depth * known, normals=_doubtful(sample.normals, rng))


def _doubtful(normals: Tensor | None, rng: Rng) -> Tensor | None:
    """Absent, right, or in another program's axes."""
    kind = rng.random()
    if normals is None or kind < 0.38:
        return normals
    if kind < 0.5:
        wrong = normals[..., rng.permutation(3).tolist()]
        wrong = torch.where(torch.from_numpy(rng.random(3) < 0.5), 255 - wrong, wrong)
        return torch.where((normals == MISSING_NORMAL).all(-1, keepdim=True), normals, wrong)
    return torch.full_like(normals, MISSING_NORMAL)


def _waves(count: int, rows: int, size: tuple[int, int], rng: Rng) -> Tensor:
    """Smooth noise [1, count, *size] of about unit size, which changes about `rows` times from top to bottom."""
    knots = torch.from_numpy(rng.standard_normal((1, count, rows, 2 * rows), np.float32))
    return 1.3 * F.interpolate(knots, size, mode="bilinear")
