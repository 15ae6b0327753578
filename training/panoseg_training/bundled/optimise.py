"""A short training run for a module that is too small to need resuming."""

from collections.abc import Callable

from torch import Tensor, nn

from panoseg_training.console import progress
from panoseg_training.loop.optimizers import build_optimizer, learning_rate
from panoseg_training.recipe import Optimizer


def optimise(module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    settings = Optimizer(rate=rate, weight_decay=0.05)
    optimizer = build_optimizer(settings, module, steps)
    for step in progress(range(steps), "Training", steps):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(settings, step, steps)
        optimizer.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1)
        optimizer.step()
