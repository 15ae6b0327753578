"""Attention within each half of a panorama, which is half the work. DINOv2 never learnt from a wider view than that."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn


class Halves(nn.Module):
    """Lays tokens out by longitude, as two sequences with a class token each.

    As in Swin, the cuts move between blocks, here by a quarter turn, so that context still goes all the way round.
    """

    order: Tensor
    places: Tensor

    def __init__(self, row_lengths: Sequence[int]) -> None:
        super().__init__()
        longitudes = torch.cat([(torch.arange(length, device="cpu") + 0.5) / length for length in row_lengths])
        ranked = (1 + longitudes.argsort(stable=True)).tolist()
        half = (len(ranked) + 1) // 2  # Of an odd number, the middle token is in both halves.
        order = [0, *ranked[:half], 0, *ranked[-half:]]
        places = [place for _, place in sorted({token: place for place, token in enumerate(order) if token}.items())]
        self.register_buffer("order", torch.tensor(order, device="cpu"), persistent=False)
        self.register_buffer("places", torch.tensor(places, device="cpu"), persistent=False)

    def split(self, x: Tensor) -> Tensor:
        """[N, 1 + tokens, C] -> [2N, 1 + tokens / 2, C]."""
        return x[:, self.order].reshape(-1, len(self.order) // 2, x.shape[-1])

    def through(self, block: Callable[[Tensor], Tensor], x: Tensor, turned: bool) -> Tensor:
        if not turned:
            return block(x)
        quarter = len(self.places) // 4
        return self._rolled(block(self._rolled(x, quarter)), -quarter)

    def tokens(self, x: Tensor) -> Tensor:
        """[N, tokens, C], row by row again."""
        return self._joined(x)[:, self.places]

    def _joined(self, x: Tensor) -> Tensor:
        return x.reshape(-1, len(self.order), x.shape[-1])

    def _rolled(self, x: Tensor, tokens: int) -> Tensor:
        return self._joined(x).roll(tokens, dims=1).reshape(x.shape)
