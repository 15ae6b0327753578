"""AdamW and Ranger21, and the learning rate at each step."""

import math
from collections.abc import Callable

import torch
from torch import nn

from panoseg_training.recipe import Optimizer

DECAYS: dict[str, Callable[[float], float]] = {
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
    "polynomial": lambda done: math.pow(1 - done, 0.9),
}


def build_optimizer(settings: Optimizer, module: nn.Module, steps: int) -> torch.optim.Optimizer:
    decayed: list[nn.Parameter] = []
    free: list[nn.Parameter] = []
    for layer in module.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            # By layer and not by shape: the released heads' norms have a weight for every element.
            is_matrix = name == "weight" and isinstance(layer, nn.Linear | nn.Conv2d)
            (decayed if is_matrix else free).append(parameter)
    groups = [{"params": decayed, "weight_decay": settings.weight_decay}, {"params": free, "weight_decay": 0.0}]
    if settings.name == "adamw":
        return torch.optim.AdamW(groups, lr=settings.rate, fused=True)
    from pytorch_optimizer import Ranger21

    return Ranger21(groups, num_iterations=steps, lr=settings.rate, disable_lr_scheduler=True)


def learning_rate(settings: Optimizer, step: int, steps: int) -> float:
    """A linear warm-up, a hold at the peak, then a decay towards 0. Steps count from 0."""
    warm_up = round(settings.warm_up * steps)
    if step < warm_up:
        return settings.rate * (step + 1) / warm_up
    decay_start = round((settings.warm_up + settings.hold) * steps)
    return settings.rate * DECAYS[settings.decay](max(step - decay_start, 0) / max(steps - decay_start, 1))
