"""The few things that differ when `torchrun` has started several processes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

# Processes wait for each other across uneven shares of encoding and scoring, which can take hours.
PATIENCE = timedelta(hours=6)


@contextmanager
def process_group(device: str) -> Iterator[str]:
    """Joins the other processes, if there are any, and yields the name of this one's device."""
    if "LOCAL_RANK" not in os.environ or dist.is_initialized():
        yield device
        return
    if on_gpu := device != "cpu" and torch.cuda.is_available():
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=PATIENCE)
    try:
        yield device
    finally:
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def processes() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's part of a list of work."""
    return items[rank() :: processes()]


def gather[T](items: list[T]) -> list[T]:
    """Every process's items, on every process."""
    if processes() == 1:
        return items
    parts: list[list[T]] = [[] for _ in range(processes())]
    dist.all_gather_object(parts, items)
    return [item for part in parts for item in part]


def total(local: Tensor) -> Tensor:
    """The sum over processes. Its gradient is multiplied by their number, because PyTorch averages gradients."""
    if processes() == 1:
        return local
    summed = local.detach().clone()
    dist.all_reduce(summed)
    return summed + (local - local.detach()) * processes()


def barrier() -> None:
    total(torch.zeros(1))
