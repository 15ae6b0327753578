"""SegFormer's all-MLP decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Decoder(nn.Module):
    def __init__(self, widths: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.project = nn.ModuleList(nn.Linear(stage_width, width) for stage_width in widths)
        self.join = nn.Linear(len(widths) * width, width)
        self.classify = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Dropout2d(0.1), nn.Conv2d(width, classes, 1))

    def forward(self, stages: list[Tensor]) -> Tensor:
        """The four stages' features to logits on the first one's grid."""
        # Projecting, resizing and joining are all linear, so each stage takes one product of the two matrices on its
        # own small grid. At the paper's widths that is a sixteenth of the work, and no 2048-channel map.
        bias = self.join(torch.cat([project.get_parameter("bias") for project in self.project]))
        weights = [
            (join @ project.get_parameter("weight"))[..., None, None]
            for join, project in zip(self.join.weight.chunk(len(stages), dim=1), self.project, strict=True)
        ]
        joined = F.conv2d(stages[0], weights[0], bias)
        for features, weight in zip(stages[1:], weights[1:], strict=True):
            joined += F.interpolate(F.conv2d(features, weight), size=joined.shape[2:], mode="bilinear")
        logits: Tensor = self.classify(joined)
        return logits
