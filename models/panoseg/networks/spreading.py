"""Spreading probabilities between cells that look alike, which moves a boundary to where the look changes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.layers import WrapConv, up, wrap

Offsets = Sequence[tuple[int, int]]
LIKENESS = 10
_LOOKS = 8


def offsets_at(*steps: int) -> Offsets:
    """A cell itself, and its eight neighbours at each of these distances."""
    return sorted({(row * step, column * step) for step in steps for row in (-1, 0, 1) for column in (-1, 0, 1)})


def neighbours(x: Tensor, offsets: Offsets) -> list[Tensor]:
    """Maps [B, C, h, w], shifted by each offset. They wrap round the seam."""
    (height, width), (down, across) = x.shape[-2:], max(offsets)
    padded = F.pad(wrap(x, across, dim=3), (0, 0, down, down), mode="replicate")
    # Each operation is slow to export, so neighbours in one row share its slice.
    rows = {row: padded[:, :, down + row : down + row + height] for row in dict(offsets)}
    return [rows[row][..., across + column : across + column + width] for row, column in offsets]


def differences(guide: Tensor, offsets: Offsets) -> Tensor:
    """How far each cell of [B, C, h, w] is from each neighbour: [B, neighbours, h, w]."""
    return torch.stack([(guide - other).abs().mean(1) for other in neighbours(guide, offsets)], dim=1)


def weighted_sum(maps: Sequence[Tensor], weights: Tensor) -> Tensor:
    """`weights` has a channel for each of the maps."""
    first, *others = zip(maps, weights.split(1, dim=1), strict=True)
    total = torch.mul(*first)
    for other, weight in others:
        total.addcmul_(other, weight)
    return total


def likeness(probabilities: Tensor, step: int) -> Tensor:
    """What a network may know of the labels without knowing any class: [B, h, w, LIKENESS], from -1 to 1.

    It is how sure each cell is, and the chance that it has the same class as each neighbour at this distance.
    """
    same = [(probabilities * other).sum(1) for other in neighbours(probabilities, offsets_at(step))]
    return 2 * torch.stack([probabilities.amax(1), *same], dim=-1) - 1


def bounded_factor(x: Tensor) -> Tensor:
    """Like `exp` near 0, but it cannot overflow."""
    return (2 * (x / 2).tanh()).exp()


def quiet(layer: nn.Linear) -> nn.Linear:
    """A last layer that starts close to 0."""
    layer.weight.data *= 0.05
    layer.bias.data.zero_()
    return layer


class Residual(WrapConv):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x).relu()


class LearntSpreading(nn.Module):
    """In each round, every cell takes a mean of its neighbours' probabilities. A small U-Net chooses the weights."""

    def __init__(self, width: int, steps: Sequence[int]) -> None:
        """`steps` is the distance to the neighbours in each round."""
        super().__init__()
        self.steps = steps
        self.labels, self.first = nn.Linear(LIKENESS, width), Residual(width)
        self.middle = nn.Sequential(nn.Linear(width, 2 * width), Residual(2 * width), Residual(2 * width))
        self.bottom = nn.Sequential(Residual(2 * width), Residual(2 * width))
        self.narrow, self.last = nn.Linear(2 * width, width), nn.Sequential(Residual(width), Residual(width))
        self.weigh = quiet(nn.Linear(width, _LOOKS + 2 + 9 * len(steps)))

    def forward(self, logits: Tensor, cues: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        """Log probabilities [B, K, h, w], and the U-Net's features, from cues [B, h, w, width].

        Before anything is learnt, a neighbour counts for less the more it differs in `guide` [B, C, h, w].
        """
        probabilities = logits.float().contiguous().softmax(1)
        x = self.first(cues + self.labels(likeness(probabilities, 2)))
        coarse = self.middle(_halved(x))
        x = self.last(x + up(self.narrow(coarse + up(self.bottom(_halved(coarse))))))
        read = self.weigh(x).permute(0, 3, 1, 2).float().contiguous()
        looks, sharpness, trust, *biases = read.split([_LOOKS, 1, 1, *[9] * len(self.steps)], dim=1)

        affinities, steepness = {}, bounded_factor(sharpness) / 0.3
        for step in set(self.steps):
            offsets = offsets_at(step)
            apart = differences(guide, offsets)
            by_guide = apart * (steepness / (apart.mean(1, keepdim=True) + 1))
            affinities[step] = 4 * torch.cat(neighbours(trust, offsets), 1) - by_guide - 8 * differences(looks, offsets)
        for step, bias in zip(self.steps, biases, strict=True):
            weights = (affinities[step] + bias).softmax(1)
            probabilities = weighted_sum(neighbours(probabilities, offsets_at(step)), weights)
        return probabilities.clamp(min=1e-12).log(), x

    def favour_own_cell(self, log_odds: float) -> None:
        """Starts training from spreading little."""
        self.weigh.bias.data[_LOOKS + 2 + 4 :: 9] = log_odds


def _halved(x: Tensor) -> Tensor:
    return F.avg_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
