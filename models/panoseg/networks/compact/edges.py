"""Moves the boundaries between classes onto the photo's edges.

The encoder sees 16-pixel tokens, so its boundaries are blobs. Neither way of sharpening them knows any class.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.layers import WrapConv, wrap
from panoseg.networks.panosamic.network import STRIDE
from panoseg.networks.spreading import differences, neighbours, offsets_at, spread

_NEAR = offsets_at(1, 2)
_ADJACENT = offsets_at(1)
# A neighbour's weight falls by e for each such share of the mean colour difference around the cell.
_TOLERANCE = 0.2
_WIDTH = 32
_LOOKS = 8


class ColourEdges(nn.Module):
    """Probabilities spread between cells of a like colour. Nothing is learnt."""

    def align(self, logits: Tensor, rgb: Tensor) -> Tensor:
        """Coarse logits [B, K, h, w] and the photo [B, 3, H, W] in 0..255 -> log probabilities [B, K, h, w]."""
        apart = differences(_opponents(F.avg_pool2d(rgb, STRIDE)), _NEAR)
        return spread(logits, -apart / (_TOLERANCE * (apart.mean(1, keepdim=True) + 1)), _NEAR, rounds=8)

    def enlarge(self, logits: Tensor, rgb: Tensor) -> Tensor:
        return enlarge_smoothly(logits)


class LearntEdges(nn.Module):
    """Small networks decide which cells belong together, and then which cell each pixel belongs to.

    They learn apart from the head, and training a head leaves them as they are.
    """

    def __init__(self) -> None:
        super().__init__()
        self.cells = _reader(_LOOKS + 1 + len(_NEAR))
        self.pixels = _reader(1 + STRIDE**2 * len(_ADJACENT))
        self.sureness = nn.Parameter(torch.zeros(()))
        self.requires_grad_(False)

    def align(self, logits: Tensor, rgb: Tensor) -> Tensor:
        _, means, read = _read(self.cells, rgb)
        looks, sharpness, bias = read.split([_LOOKS, 1, len(_NEAR)], dim=1)
        apart = differences(means, _NEAR)
        by_colour = sharpness.exp() * apart / (_TOLERANCE * (apart.mean(1, keepdim=True) + 1))
        # A cell that the head is sure of has more say.
        sure = torch.cat(neighbours(logits.softmax(1).amax(1, keepdim=True), _NEAR), dim=1)
        return spread(logits, bias - by_colour - 8 * differences(looks, _NEAR) + 4 * self.sureness * sure, _NEAR, 6)

    def enlarge(self, logits: Tensor, rgb: Tensor) -> Tensor:
        """Each pixel takes a weighted mean of the 3 x 3 cells around it."""
        colours, means, read = _read(self.pixels, rgb)
        blocks = F.pixel_unshuffle(colours, STRIDE).unflatten(1, (3, -1))  # [B, 3, 16, h, w]
        apart = torch.stack([(blocks - mean[:, :, None]).abs().mean(1) for mean in neighbours(means, _ADJACENT)], 1)
        by_colour = read[:, :1, None].exp() * apart / (0.5 * (apart.mean(1, keepdim=True) + 1))  # [B, 9, 16, h, w]
        weights = (read[:, 1:].view(apart.shape) + _closeness(rgb.device) - by_colour).softmax(1)
        cells = torch.stack(neighbours(logits.softmax(1), _ADJACENT), dim=1)  # [B, 9, K, h, w]
        with torch.autocast(rgb.device.type, enabled=False):
            mixed = cells.permute(0, 3, 4, 2, 1).contiguous() @ weights.permute(0, 3, 4, 1, 2).contiguous()
        # [B, h, w, K, 16] -> [B, K, h, 4, w, 4]
        pixels: Tensor = mixed.unflatten(-1, (STRIDE, STRIDE)).permute(0, 3, 1, 4, 2, 5)
        return pixels.reshape(*logits.shape[:2], *rgb.shape[2:]).clamp_(min=1e-12).log_()


def enlarge_smoothly(logits: Tensor) -> Tensor:
    wrapped = wrap(logits.contiguous(), 1, dim=3)
    return F.interpolate(wrapped, scale_factor=STRIDE, mode="bilinear")[..., STRIDE:-STRIDE].contiguous()


def _opponents(rgb: Tensor) -> Tensor:
    """Brightness and two opponent colours: shading changes the first, and a new material all three."""
    red, green, blue = rgb.unbind(1)
    return torch.stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue], dim=1)


def _reader(outputs: int) -> nn.Sequential:
    """It starts close to 0, where colour and distance decide alone."""
    last = nn.Linear(_WIDTH, outputs)
    last.weight.data *= 0.05
    last.bias.data.zero_()
    layers = (WrapConv(_WIDTH, _WIDTH, 3), nn.GELU(), WrapConv(_WIDTH, _WIDTH, 3), nn.GELU())
    return nn.Sequential(nn.Linear(3 * STRIDE**2, _WIDTH), nn.GELU(), *layers, last)


def _read(reader: nn.Module, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The photo's colours, each cell's mean, and what the reader makes of the contrasts within and around each cell."""
    colours = _opponents(rgb)
    means = F.avg_pool2d(colours, STRIDE)
    around = torch.stack(neighbours(means, _ADJACENT)).mean(0).repeat_interleave(STRIDE**2, dim=1)
    contrasts = F.pixel_unshuffle(colours, STRIDE) - around
    softened = contrasts * torch.rsqrt(4 * contrasts.abs() + 8)
    return colours, means, reader(softened.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).float().contiguous()


def _closeness(device: torch.device) -> Tensor:
    """[9, 16, 1, 1]: a bell curve of the distance from each of a cell's pixels to each cell around it."""
    within = (torch.arange(STRIDE, device=device) + 0.5) / STRIDE - 0.5
    cells, pixels = (
        torch.cartesian_prod(*[torch.arange(-1, 2, device=device)] * 2),
        torch.cartesian_prod(within, within),
    )
    return -1.5 * (cells[:, None] - pixels).square().sum(-1)[..., None, None]
