"""Float32 matrix products by oneDNN. Torch gives them to MKL, which is less than half as fast on AMD's CPUs."""

import torch
import torch.nn.functional as F
from torch import Tensor


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not _suits_onednn(x):
        return F.linear(x, weight, bias)
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return product


def batched(first: Tensor, second: Tensor) -> Tensor:
    """`first @ second` for [P, M, K] and [P, K, N]."""
    if not _suits_onednn(first):
        return first @ second
    return torch.stack([linear(rows, columns.T) for rows, columns in zip(first, second, strict=True)])


def _suits_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.numel() > 0 and torch.backends.mkldnn.is_available() and not torch.is_autocast_enabled("cpu")
