"""A U-Net that wraps at the seam, on channels-last maps [N, h, w, C]."""

from itertools import pairwise

from torch import Tensor, nn

from panoseg.networks.layers import WrapConv, up

# Each level's width in units of the first one's, and its number of convolutions on the way down.
_LEVELS = ((1, 1), (2, 1), (3, 1), (4, 2), (6, 2))


def _normed(norm: nn.Module, x: Tensor) -> Tensor:
    """The norms are torch's own class, since training on several GPUs replaces each with one that they share."""
    flat: Tensor = norm(x.flatten(0, 2))
    return flat.view(x.shape)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv, self.norm = WrapConv(width, width, 3), nn.BatchNorm1d(width)

    def forward(self, x: Tensor) -> Tensor:
        return _normed(self.norm, self.conv(x)).add_(x).relu_()


class _Halve(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(inputs, outputs, 2, stride=2, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return _normed(self.norm, self.conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)).relu_()


class UNet(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        widths = [width * units for units, _ in _LEVELS]
        self.stem = nn.Sequential(WrapConv(inputs, width, 3), nn.BatchNorm1d(width))
        self.down = nn.ModuleList(
            nn.Sequential(_Halve(fine, coarse), *(_Residual(coarse) for _ in range(count)))
            for (fine, coarse), (_, count) in zip(pairwise(widths), _LEVELS[1:], strict=True)
        )
        self.narrow = nn.ModuleList(nn.Linear(coarse, fine) for fine, coarse in pairwise(widths))
        # The finest level is the dearest, and only has to place edges.
        finest = nn.Sequential(nn.ReLU(), nn.Linear(width, outputs))
        self.up = nn.ModuleList([finest, *(_Residual(width) for width in widths[1:-1])])

    def forward(self, x: Tensor) -> Tensor:
        levels = [_normed(self.stem[1], self.stem[0](x)).relu_()]
        for block in self.down:
            levels.append(block(levels[-1]))
        x = levels.pop()
        for skip, narrow, block in reversed(list(zip(levels, self.narrow, self.up, strict=True))):
            x = block(skip + up(narrow(x)))
        return x
