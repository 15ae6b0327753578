"""Moves the boundaries between classes onto the photo's edges.

The encoder sees 16-pixel tokens, so its boundaries are blobs. Neither way of sharpening them knows any class.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks import spreading
from panoseg.networks.layers import wrap
from panoseg.networks.panosamic.network import STRIDE
from panoseg.networks.spreading import LearntSpreading, Residual, differences, neighbours, offsets_at, weighted_sum

_NEAR = offsets_at(1, 2)
_ADJACENT = offsets_at(1)
# A neighbour's weight falls by e for each such share of the mean colour difference around the cell.
_TOLERANCE = 0.2
_WIDTH = 32
_PIXELS = STRIDE**2
# Each cell is taken to have at least this chance of any class, so that no one neighbour can rule a class out.
_LEAST_CHANCE = 3e-4


class ColourEdges(nn.Module):
    """Probabilities spread between cells of a like colour. Nothing is learnt."""

    def align(self, logits: Tensor, rgb: Tensor) -> Tensor:
        """Coarse logits [B, K, h, w] and the photo [B, 3, H, W] in 0..255 -> log probabilities [B, K, h, w]."""
        apart = differences(_opponents(F.avg_pool2d(rgb, STRIDE)), _NEAR)
        weights = (-apart / (_TOLERANCE * (apart.mean(1, keepdim=True) + 1))).float().softmax(1)
        probabilities = logits.float().contiguous().softmax(1)
        for _ in range(8):
            probabilities = weighted_sum(neighbours(probabilities, _NEAR), weights)
        return probabilities.clamp(min=1e-12).log()

    def enlarge(self, logits: Tensor, rgb: Tensor) -> Tensor:
        return enlarge_smoothly(logits)


class LearntEdges(nn.Module):
    """Small networks decide which cells belong together, and then which cell each pixel belongs to.

    They learn apart from the head, and training a head leaves them as they are.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cell_contrasts, self.cell_colour = nn.Linear(3 * _PIXELS, _WIDTH), nn.Linear(3, _WIDTH, bias=False)
        self.cells = LearntSpreading(_WIDTH, steps=(4, 2, 1, 3, 2, 1))
        self.pixel_contrasts, self.pixel_labels = nn.Linear(3 * _PIXELS, _WIDTH), nn.Linear(spreading.LIKENESS, _WIDTH)
        weigh = spreading.quiet(nn.Linear(_WIDTH, 1 + len(_ADJACENT) * _PIXELS))
        self.pixels = nn.Sequential(Residual(_WIDTH), Residual(_WIDTH), weigh)
        self.requires_grad_(False)

    def align(self, logits: Tensor, rgb: Tensor) -> Tensor:
        _, means, contrasts = _described(rgb)
        cues = self.cell_contrasts(contrasts).relu() + self.cell_colour(means.permute(0, 2, 3, 1) / 100)
        return self.cells.forward(logits, cues, means)[0]

    def enlarge(self, logits: Tensor, rgb: Tensor) -> Tensor:
        """Each pixel takes a weighted mean of the logits of the 3 x 3 cells around it."""
        (colours, means, contrasts), probabilities = _described(rgb), logits.softmax(1)
        cues = self.pixel_contrasts(contrasts).relu() + self.pixel_labels(spreading.likeness(probabilities, 1))
        read = self.pixels(cues)  # [B, h, w, 1 + 9 x 4 x 4]
        sharpness = spreading.bounded_factor(read[:, None, :, None, :, 0].float()).repeat_interleave(STRIDE, dim=-1)
        # Whole rows are the fastest to work on, so pixels are kept as [B, C, h, 4, W].
        biases = (read[..., 1:] + _closeness(rgb.device)).unflatten(-1, (-1, STRIDE, STRIDE))
        biases, colours = biases.permute(0, 3, 1, 4, 2, 5).flatten(-2), colours.unflatten(2, (-1, STRIDE))
        apart = torch.stack([(colours - mean).abs_().sum(1) for mean in _around_pixels(means)], dim=1)
        weights = biases.addcmul(apart, -2 * sharpness / (apart.mean(1, keepdim=True) + 3)).softmax(1)
        cells = (probabilities + _LEAST_CHANCE).log()
        return weighted_sum(_around_pixels(cells), weights).flatten(2, 3)


def enlarge_smoothly(logits: Tensor) -> Tensor:
    wrapped = wrap(logits.contiguous(), 1, dim=3)
    return F.interpolate(wrapped, scale_factor=STRIDE, mode="bilinear")[..., STRIDE:-STRIDE].contiguous()


def _opponents(rgb: Tensor) -> Tensor:
    """Brightness and two opponent colours: shading changes the first, and a new material all three."""
    red, green, blue = rgb.unbind(1)
    return torch.stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue], dim=1)


def _described(rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The photo's colours, each cell's mean, and how each cell's pixels differ from the cells around: [B, h, w, 48]."""
    colours = _opponents(rgb)
    means = F.avg_pool2d(colours, STRIDE)
    around = torch.stack(neighbours(means, _ADJACENT)).mean(0).repeat_interleave(_PIXELS, dim=1)
    contrasts = F.pixel_unshuffle(colours, STRIDE) - around
    return colours, means, (contrasts * torch.rsqrt(4 * contrasts.abs() + 8)).permute(0, 2, 3, 1)


def _around_pixels(cells: Tensor) -> list[Tensor]:
    """[B, C, h, w] -> for each of the 3 x 3 cells around a pixel, its values [B, C, h, 1, W]."""
    wide = cells.repeat_interleave(STRIDE, dim=-1)
    return [one[:, :, :, None] for one in neighbours(wide, [(row, STRIDE * column) for row, column in _ADJACENT])]


def _closeness(device: torch.device) -> Tensor:
    """[9 x 16]: a bell curve of the distance from each of a cell's pixels to each cell around it."""
    within = (torch.arange(STRIDE, device=device) + 0.5) / STRIDE - 0.5
    cells, pixels = (
        torch.cartesian_prod(*[torch.arange(-1, 2, device=device)] * 2),
        torch.cartesian_prod(within, within),
    )
    return -1.5 * (cells[:, None] - pixels).square().sum(-1).flatten()
