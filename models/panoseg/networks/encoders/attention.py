"""Softmax attention by the fastest kernel for the hardware."""

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_AMX = torch.cpu._is_amx_tile_supported()


def fused_is_slow(q: Tensor) -> bool:
    """Without AMX, torch's fused CPU kernel multiplies bfloat16 no faster than float32, a quarter of the CPU's rate."""
    return q.is_cpu and q.dtype == torch.bfloat16 and not _HAS_AMX


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, bias: Tensor | None = None) -> Tensor:
    """[N, heads, Q, D] from keys and values [N, heads, K, D]. The bias, [N, heads, Q, K], may be overwritten."""
    if not fused_is_slow(q):
        return F.scaled_dot_product_attention(q, k, v, bias, scale=scale)
    # Softmax ignores this shift, and smaller scores lose less when they are rounded.
    k = k - k.mean(2, keepdim=True)
    attended = []
    for head in range(q.shape[1]):  # One at a time, so that its scores stay in the cache.
        queries, keys, values = (part[:, head].contiguous() for part in (q, k, v))
        scores = queries * scale @ keys.mT if bias is None else bias[:, head].baddbmm_(queries, keys.mT, alpha=scale)
        attended.append(torch.softmax(scores, -1, out=scores) @ values)
    return torch.stack(attended, dim=1)
