"""The loss: cross-entropy, which may be weighted or focal, plus soft Jaccard, in a mix that may change over a run."""

import numpy as np
import torch
from torch import Tensor, nn

from panoseg.networks.folding import Folding
from panoseg_training.datasets import UNLABELLED, Dataset
from panoseg_training.loop import distributed
from panoseg_training.recipe import Loss

# How much less likely a group's label is for any other member than for the one that has the label's name.
UNUSUAL = 0.2


class LabelMeanings(nn.Module):
    """What each of the 256 label values says of the classes. One that stands for a group allows any of its members."""

    likelihood: Tensor  # [256, K]: how likely each label is for a pixel of each class
    usual: Tensor  # [256]: the class that the label counts as in scores, or UNLABELLED

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        classes = len(dataset.classes)
        likelihood, usual = torch.eye(256, classes), torch.arange(256)
        usual[classes:] = UNLABELLED
        for label, group in enumerate(dataset.groups, classes):
            likelihood[label, list(group.members)] = 1 if group.usual is None else UNUSUAL
            if group.usual is not None:
                likelihood[label, group.usual], usual[label] = 1, group.usual
        self.has_groups = bool(dataset.groups)
        self.register_buffer("likelihood", likelihood)
        self.register_buffer("usual", usual)

    def folded(self, folding: Folding) -> Tensor:
        """Like `usual`, but in the classes that `folding` gives."""
        likelihood = self.likelihood @ folding.members.T
        return torch.where(likelihood.any(1), likelihood.argmax(1), UNLABELLED)

    def class_pixels(self, labels: Tensor) -> Tensor:
        """How many of these pixels each class has [K]. A group's count for its usual member."""
        counts = torch.bincount(labels.flatten(), minlength=256)
        return torch.zeros_like(counts).index_add_(0, self.usual.cpu(), counts)[: self.likelihood.shape[1]]

    def weights(self, pixels: Tensor, power: float) -> Tensor:
        """Each label's weight [256], which is frequency^-power. A group has its commonest member's weight."""
        by_class = (pixels.clamp(min=1) / pixels.sum().clamp(min=1)).float() ** -power
        return torch.where(self.likelihood.cpu() > 0, by_class, torch.inf).amin(1).nan_to_num(posinf=0)


class SegmentationLoss(nn.Module):
    """The loss of the whole batch, however many processes share it.

    Neither a weighted mean nor Jaccard is an average over panoramas, so the processes add up their sums first.
    """

    weights: Tensor

    def __init__(self, settings: Loss, meanings: LabelMeanings, pixels: Tensor) -> None:
        """`pixels` counts each class in the training labels."""
        super().__init__()
        self.settings, self.meanings = settings, meanings
        self.register_buffer("weights", meanings.weights(pixels, settings.class_weight_power))

    def forward(self, logits: Tensor, labels: Tensor, progress: float) -> Tensor:
        """Takes logits [B,K,H,W], labels [B,H,W], and the share of the run that is done."""
        labels = labels.flatten(1).long()  # [B,N]
        log_p = logits.float().flatten(2).log_softmax(1)  # [B,K,N]
        p, usual, known = log_p.exp(), self.meanings.usual[labels], labels != UNLABELLED
        ids = usual * (usual != UNLABELLED)
        log_hit = log_p.gather(1, ids[:, None])[:, 0]
        hit = log_hit.exp()
        if self.meanings.has_groups:
            likelihood = self.meanings.likelihood[labels].mT
            of_group = (p * likelihood).sum(1).clamp(min=1e-20).log()
            log_hit = torch.where(labels == usual, log_hit, of_group)
            # For Jaccard, no member of a group is a mistake, and all of them count as the usual one.
            allowed = p * (likelihood > 0)
            hit = allowed.sum(1)
            p = (p - allowed).scatter_add(1, ids[:, None], (hit * (usual != UNLABELLED))[:, None])
        loss = _at(self.settings.cross_entropy, progress) * self._cross_entropy(log_hit, self.weights[labels])
        if any(self.settings.jaccard):
            jaccard = _jaccard((p * known[:, None]).sum((0, 2)), hit, ids, usual != UNLABELLED)
            loss = loss + _at(self.settings.jaccard, progress) * jaccard
        return loss

    def _cross_entropy(self, log_hit: Tensor, weight: Tensor) -> Tensor:
        surprise = -log_hit
        if gamma := self.settings.focal_gamma:
            surprise = surprise * (1 - log_hit.exp()).clamp(min=1e-6) ** gamma  # the slope at 0 may be infinite
        total, norm = distributed.total(torch.stack([(weight * surprise).sum(), weight.sum()])).unbind()
        return total / norm.clamp(min=1e-12)


def _jaccard(predicted: Tensor, hit: Tensor, ids: Tensor, known: Tensor) -> Tensor:
    """1 - soft IoU, averaged over the classes that the batch's labels hold."""
    zeros = hit.new_zeros(len(ids), len(predicted))
    overlap = zeros.scatter_add(1, ids, hit * known).sum(0)
    actual = zeros.scatter_add(1, ids, known.float()).sum(0)
    predicted, overlap, actual = distributed.total(torch.stack([predicted, overlap, actual])).unbind()
    present = actual > 0
    iou = overlap / (predicted + actual - overlap).clamp(min=1)
    return torch.where(present, 1 - iou, 0).sum() / present.sum().clamp(min=1)


def _at(schedule: tuple[float, ...], progress: float) -> float:
    return float(np.interp(progress, np.linspace(0, 1, len(schedule)), schedule))
