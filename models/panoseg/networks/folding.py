"""Folding: a network tells many classes apart, and a model names fewer by adding up their probabilities."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

OUTDOORS = "outdoors"


class Folding(nn.Module):
    """Logits [B, K, h, w] of the network's classes -> log probabilities of the model's."""

    members: Tensor

    def __init__(self, counts_as: Mapping[str, str], classes: Sequence[str]) -> None:
        """`counts_as` gives the model's class for each of the network's. If it is empty, they are the same."""
        super().__init__()
        members = [[float(counted == name) for counted in counts_as.values()] for name in classes]
        self.register_buffer("members", torch.tensor(members), persistent=False)
        self._outdoors = list(counts_as).index(OUTDOORS) if OUTDOORS in counts_as else None

    def forward(self, logits: Tensor) -> Tensor:
        if not self.members.numel():
            return logits
        with torch.autocast(logits.device.type, enabled=False):
            folded = self.members @ logits.float().flatten(2).softmax(1)
        return torch.unflatten(folded.clamp(min=1e-12).log(), 2, logits.shape[2:])

    def outdoor_cells(self, logits: Tensor) -> Tensor | None:
        """[B, h, w]: 1 where the network says outdoors and 0 elsewhere, if folding would hide that class."""
        return None if self._outdoors is None else (logits[:, self._outdoors] >= logits.amax(1)).float()
