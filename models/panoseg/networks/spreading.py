"""Spreading probabilities between cells that look alike, which moves a boundary to where the look changes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.networks.layers import wrap

Offsets = Sequence[tuple[int, int]]


def offsets_at(*steps: int) -> Offsets:
    """A cell itself, and its eight neighbours at each of these distances."""
    return sorted({(row * step, column * step) for step in steps for row in (-1, 0, 1) for column in (-1, 0, 1)})


def neighbours(x: Tensor, offsets: Offsets) -> list[Tensor]:
    """Maps [B, C, h, w], shifted by each offset. They wrap round the seam."""
    (height, width), reach = x.shape[-2:], max(offsets)[0]
    padded = F.pad(wrap(x, reach, dim=3), (0, 0, reach, reach), mode="replicate")
    # Each operation is slow to export, so neighbours in one row share its slice.
    rows = {row: padded[:, :, reach + row : reach + row + height] for row in dict(offsets)}
    return [rows[row][..., reach + column : reach + column + width] for row, column in offsets]


def differences(guide: Tensor, offsets: Offsets) -> Tensor:
    """How far each cell of [B, C, h, w] is from each neighbour: [B, neighbours, h, w]."""
    return torch.stack([(guide - other).abs().mean(1) for other in neighbours(guide, offsets)], dim=1)


def spread(logits: Tensor, affinities: Tensor, offsets: Offsets, rounds: int) -> Tensor:
    """In each round, every cell takes the mean of its neighbours' probabilities, weighted by softmax(affinities)."""
    probabilities, weights = logits.float().contiguous().softmax(1), affinities.float().softmax(1).split(1, dim=1)
    for _ in range(rounds):
        first, *others = neighbours(probabilities, offsets)
        probabilities = first * weights[0]
        for other, weight in zip(others, weights[1:], strict=True):
            probabilities.addcmul_(other, weight)
    return probabilities.clamp(min=1e-12).log()
