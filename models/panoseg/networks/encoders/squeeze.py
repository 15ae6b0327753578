"""Fewer tokens towards the poles, where an equirectangular picture repeats itself across the row."""

from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# How many of 64 tokens each of 32 rows keeps, from the top. The ceiling has less to find than the floor and a tripod.
_KEPT = (8, 8, 16, 16, *[24] * 4, *[40] * 3, *[64] * 10, *[48] * 3, *[32] * 4, 24, 24, 16, 16)


class Band(nn.Module):
    """Rows of tokens that are all resampled to the same number of columns."""

    pixels_in: Tensor
    tokens_in: Tensor
    tokens_out: Tensor

    def __init__(self, rows: range, columns: int, kept: int, patch: int) -> None:
        super().__init__()
        self.rows, self.kept, self.patch = rows, kept, patch
        self.register_buffer("pixels_in", _resampling(columns * patch, kept * patch), persistent=False)
        self.register_buffer("tokens_in", _resampling(columns, kept).T, persistent=False)
        self.register_buffer("tokens_out", _resampling(kept, columns).T, persistent=False)

    def pixels(self, images: Tensor) -> Tensor:
        """[N, 3, H, W] -> this band's pixels, squeezed across."""
        band = images[:, :, self.rows.start * self.patch : self.rows.stop * self.patch]
        return band if self.kept == len(self.tokens_out) else band @ self.pixels_in

    def positions(self, positions: Tensor) -> Tensor:
        """[1, h, w, C] -> [1, rows, kept, C]."""
        return self.tokens_in @ positions[:, self.rows.start : self.rows.stop]

    def restore(self, tokens: Tensor) -> Tensor:
        """[N, rows x kept, C] -> [N, rows, w, C]."""
        band = torch.unflatten(tokens, 1, (-1, self.kept))
        return band if self.kept == len(self.tokens_out) else self.tokens_out @ band


def bands_of(grid: tuple[int, int], patch: int) -> list[Band]:
    rows, columns = grid
    bands = []
    for kept, members in groupby(range(rows), lambda row: _KEPT[(2 * row + 1) * len(_KEPT) // (2 * rows)]):
        band = list(members)
        bands.append(Band(range(band[0], band[-1] + 1), columns, max(1, kept * columns // 64), patch))
    return bands


def _resampling(old: int, new: int) -> Tensor:
    """The matrix [old, new] of a linear resampling with no aliasing."""
    identity = torch.eye(old, device="cpu")[None, None]
    return F.interpolate(identity, (old, new), mode="bilinear", antialias=True)[0, 0]
