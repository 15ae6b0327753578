"""Channel and spatial attention on [N, h, w, C] maps: over moving windows, or over the whole map as in CBAM.

The map is cut into square cells of `cell` tokens a side. A window is 2 x 2 cells and moves by one cell, so its mean and
maximum come from those of its cells. With `cell=None` the whole map is one window.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Attention = Literal["moving", "cbam", "channel", "none"]


def attention_layers(kind: Attention, width: int, columns: int) -> nn.Sequential:
    cell = max(1, columns // 16) if kind == "moving" else None
    layers = nn.Sequential()
    if kind != "none":
        layers.add_module("channel", ChannelAttention(width, cell))
    if kind in ("moving", "cbam"):
        layers.add_module("spatial", SpatialAttention(cell))
    return layers


def _corners(cells: Tensor) -> Tensor:
    """[N, h, w, C] -> [4, N, h - 1, w - 1, C]: the members of every 2 x 2 group."""
    return torch.stack([cells[:, :-1, :-1], cells[:, :-1, 1:], cells[:, 1:, :-1], cells[:, 1:, 1:]])


class ChannelAttention(nn.Module):
    def __init__(self, width: int, cell: int | None) -> None:
        super().__init__()
        self.cell = cell
        self.fc = nn.Sequential(nn.Linear(2 * width, width, bias=False), nn.GELU(), nn.Linear(width, width, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        if self.cell is None:
            return x * self._gate(x.mean((1, 2), keepdim=True), x.amax((1, 2), keepdim=True))
        _, rows, columns, width = x.shape
        cells = x.reshape(-1, rows // self.cell, self.cell, columns // self.cell, self.cell, width)
        gates = self._gate(_corners(cells.mean(2).mean(3)).mean(0), _corners(cells.amax(2).amax(3)).amax(0))
        # The released heads sum the windows that cover a cell, where the paper takes their maximum.
        covering = _corners(F.pad(gates, (0, 0, 1, 1, 1, 1))).sum(0)
        return (cells * torch.sigmoid(15 * (covering - 0.5))[:, :, None, :, None]).reshape(x.shape)

    def _gate(self, mean: Tensor, maximum: Tensor) -> Tensor:
        return torch.sigmoid(self.fc(torch.cat([mean, maximum], dim=-1)).float())


class SpatialAttention(nn.Module):
    """Outside training it overwrites its input, which saves a copy of the largest map in the network."""

    def __init__(self, cell: int | None) -> None:
        super().__init__()
        self.cell = cell
        self.conv = nn.Conv2d(2, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        summary = torch.stack([x.mean(-1), x.amax(-1)], dim=1)  # [N, 2, h, w]
        scores = self.conv(summary) if self.cell is None else self._window_sums(summary, self.cell)
        gates = torch.sigmoid(scores).permute(0, 2, 3, 1)
        return x * gates if torch.is_grad_enabled() else x.mul_(gates)

    def _window_sums(self, summary: Tensor, cell: int) -> Tensor:
        """Each window is convolved on its own, with zeros past its edge. A cell adds up the windows that cover it."""
        count, _, rows, columns = summary.shape
        down, across = rows // cell, columns // cell
        cells = summary.view(count, 2, down, cell, across, cell).permute(0, 2, 4, 1, 3, 5)  # [N, h, w, 2, cell, cell]
        pairs = torch.cat([cells[:, :, :-1], cells[:, :, 1:]], dim=-1)
        windows = torch.cat([pairs[:, :-1], pairs[:, 1:]], dim=-2)
        scores = self.conv(windows.flatten(0, 2)).float().view(count, down - 1, across - 1, 2 * cell, 2 * cell)
        # F.fold would do the rest, but ONNX Runtime cannot run its export on a GPU.
        pairs = F.pad(scores[..., :cell, :], (0, 0) * 3 + (0, 1)) + F.pad(scores[..., cell:, :], (0, 0) * 3 + (1, 0))
        cells = F.pad(pairs[..., :cell], (0, 0) * 2 + (0, 1)) + F.pad(pairs[..., cell:], (0, 0) * 2 + (1, 0))
        return cells.transpose(2, 3).reshape(count, 1, rows, columns)
