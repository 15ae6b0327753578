"""Moves the boundaries between classes onto the photo's edges.

The encoder sees 16-pixel tokens, so its boundaries are blobs. Here each pixel repeatedly takes the mean of its
neighbours' probabilities, weighted by how alike their colours are. Nothing is learnt.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.networks.layers import wrap

DILATIONS = (1, 2)
ROUNDS = 8
# A neighbour's weight falls by e for each such share of the mean colour difference around the pixel.
TOLERANCE = 0.2

_REACH = max(DILATIONS)
_OFFSETS = sorted({(row * step, column * step) for step in DILATIONS for row in (-1, 0, 1) for column in (-1, 0, 1)})


def align_to_edges(logits: Tensor, rgb: Tensor) -> Tensor:
    """Logits [B, K, h, w] and the photo [B, 3, H, W] in 0..255 -> log probabilities [B, K, h, w]."""
    red, green, blue = F.avg_pool2d(rgb, rgb.shape[-1] // logits.shape[-1]).unbind(1)
    # Brightness and two opponent colours: shading changes the first, and a new material all three.
    colours = torch.stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue], dim=1)
    differences = torch.stack([(colours - other).abs().mean(1, keepdim=True) for other in _neighbours(colours)])
    weights = (-differences / (TOLERANCE * (differences.mean(0) + 1))).softmax(0).unbind()

    probabilities = logits.contiguous().softmax(1)
    for _ in range(ROUNDS):
        first, *others = _neighbours(probabilities)
        probabilities = first * weights[0]
        for other, weight in zip(others, weights[1:], strict=True):
            probabilities.addcmul_(other, weight)
    return probabilities.clamp(min=1e-12).log()


def _neighbours(x: Tensor) -> list[Tensor]:
    height, width = x.shape[-2:]
    padded = F.pad(wrap(x, _REACH, dim=3), (0, 0, _REACH, _REACH), mode="replicate")
    return [padded.narrow(2, _REACH + row, height).narrow(3, _REACH + column, width) for row, column in _OFFSETS]
