"""Cross-entropy (weighted, focal) and soft Jaccard, mixed on a schedule."""

import numpy as np
import torch
from torch import Tensor, nn

from panoseg_training.datasets import UNLABELLED
from panoseg_training.loop import distributed
from panoseg_training.recipe import Loss


def class_weights(pixels: Tensor, power: float) -> Tensor:
    """frequency^-power per class. The scale is free, as the loss is a weighted mean."""
    return (pixels.clamp(min=1) / pixels.sum().clamp(min=1)).float() ** -power


class SegmentationLoss(nn.Module):
    """The loss of the whole batch, however many processes share it.

    Neither a weighted mean nor Jaccard is an average over panoramas, so the processes add up their sums first.
    """

    weights: Tensor

    def __init__(self, settings: Loss, weights: Tensor) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("weights", weights)

    def forward(self, logits: Tensor, labels: Tensor, progress: float) -> Tensor:
        """logits [B,K,H,W]; labels [B,H,W]; progress runs from 0 to 1."""
        known = (labels != UNLABELLED).flatten(1)  # [B,N]
        ids = labels.flatten(1).long() * known
        log_p = logits.float().flatten(2).log_softmax(1)  # [B,K,N]
        log_hit = log_p.gather(1, ids[:, None])[:, 0]  # [B,N]
        loss = _at(self.settings.cross_entropy, progress) * self._cross_entropy(log_hit, ids, known)
        if any(self.settings.jaccard):
            loss = loss + _at(self.settings.jaccard, progress) * _jaccard(log_p, log_hit, ids, known)
        return loss

    def _cross_entropy(self, log_hit: Tensor, ids: Tensor, known: Tensor) -> Tensor:
        weight = self.weights[ids] * known
        surprise = -log_hit
        if gamma := self.settings.focal_gamma:
            surprise = surprise * (1 - log_hit.exp()).clamp(min=1e-6) ** gamma  # the slope at 0 may be infinite
        total, norm = distributed.total(torch.stack([(weight * surprise).sum(), weight.sum()])).unbind()
        return total / norm.clamp(min=1e-12)


def _jaccard(log_p: Tensor, log_hit: Tensor, ids: Tensor, known: Tensor) -> Tensor:
    """1 - soft IoU, averaged over the classes that the batch's labels hold."""
    predicted = (log_p.exp() * known[:, None]).sum((0, 2))  # [K]
    zeros = log_p.new_zeros(len(ids), len(predicted))
    overlap = zeros.scatter_add(1, ids, log_hit.exp() * known).sum(0)
    actual = zeros.scatter_add(1, ids, known.float()).sum(0)
    predicted, overlap, actual = distributed.total(torch.stack([predicted, overlap, actual])).unbind()
    present = actual > 0
    iou = overlap / (predicted + actual - overlap).clamp(min=1)
    return torch.where(present, 1 - iou, 0).sum() / present.sum().clamp(min=1)


def _at(schedule: tuple[float, ...], progress: float) -> float:
    return float(np.interp(progress, np.linspace(0, 1, len(schedule)), schedule))
