"""Small layers on channels-last maps, [N, h, w, C], where a 1 x 1 convolution is a plain matrix product."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class MapNorm(nn.Module):
    """Layer norm over rows, columns and channels together, with weights per element or per channel."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(shape))
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, x: Tensor) -> Tensor:
        x = x.float()
        if self.weight.ndim == 1:
            return torch.addcmul(self.bias, F.layer_norm(x, x.shape[-3:]), self.weight)
        # A released head's maps are huge: layer_norm would give each to one thread, and one long sum loses digits.
        x = x - x.mean(dim=(-2, -1), keepdim=True).mean(dim=-3, keepdim=True)
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square()
        variance = squares.mean(dim=(-3, -2), keepdim=True) / x.shape[-1]
        scale = torch.rsqrt(variance + 1e-5)
        if x.requires_grad:
            return torch.addcmul(self.bias, x * scale, self.weight)
        return x.mul_(scale).mul_(self.weight).add_(self.bias)


class WrapConv(nn.Module):
    """A convolution that wraps round left and right, and sees zeros above and below."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.reach = kernel // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=(self.reach, 0))

    def forward(self, x: Tensor) -> Tensor:
        convolved: Tensor = self.conv(wrap(x, self.reach, dim=2).permute(0, 3, 1, 2))
        return convolved.permute(0, 2, 3, 1)


def wrap(x: Tensor, reach: int, dim: int) -> Tensor:
    """Pads the columns, which lie along `dim`, with `reach` from across the seam on each side."""
    return torch.cat([x.narrow(dim, x.shape[dim] - reach, reach), x, x.narrow(dim, 0, reach)], dim=dim)


def up(x: Tensor, factor: int = 2) -> Tensor:
    return F.interpolate(x.permute(0, 3, 1, 2), scale_factor=factor, mode="bilinear").permute(0, 2, 3, 1)
