"""The gate that chooses, for each region, how many stages fuse."""

import torch
from torch import Tensor, nn

_STAGES = 4
_WIDTH = 8
_LAST_TEMPERATURE = 0.01


class Gate(nn.Module):
    def __init__(self, embedding_width: int, hard_epoch: int) -> None:
        super().__init__()
        self.hard_epoch = hard_epoch
        self.epoch = 1
        self.features = nn.Sequential(
            nn.Conv2d(2 * embedding_width, _WIDTH, 5, stride=2),
            nn.BatchNorm2d(_WIDTH),
            nn.Tanh(),
            nn.Conv2d(_WIDTH, _WIDTH, 5, stride=2),
            nn.BatchNorm2d(_WIDTH),
            nn.Tanh(),
        )
        self.choose = nn.Linear(_WIDTH, _STAGES + 1, bias=False)

    @property
    def temperature(self) -> float:
        progress = (self.epoch - 1) / (self.hard_epoch - 1) if self.epoch < self.hard_epoch else 1
        return float(_LAST_TEMPERATURE**progress)

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """The share of fused features that each stage passes on, [B, 4]. It never grows from one stage to the next."""
        logits: Tensor = self.choose(self.features(torch.cat([rgb, depth], dim=1)).mean((2, 3))).float()
        hard = (logits.argmax(dim=1, keepdim=True) > torch.arange(_STAGES, device=logits.device)).float()
        if not self.training:
            return hard
        soft = 1 - (logits / self.temperature).softmax(dim=1).cumsum(dim=1)[:, :_STAGES]
        return soft if self.epoch < self.hard_epoch else hard + (soft - soft.detach())
