"""Softmax attention by the fastest kernel for the hardware."""

import torch
import torch.nn.functional as F
from torch import Tensor

_HAS_AMX = torch.cpu._is_amx_tile_supported()
# Products and softmax run a third faster on whole registers.
_WHOLE_ROW = 32
# Few enough to stay in the cache from one step to the next.
_SCORES_AT_A_TIME = 2_500_000


def fused_is_slow(q: Tensor) -> bool:
    """Without AMX, torch's fused CPU kernel multiplies bfloat16 no faster than float32, a quarter of the CPU's rate."""
    return q.is_cpu and q.dtype == torch.bfloat16 and not _HAS_AMX


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, bias: Tensor | None = None) -> Tensor:
    """[N, heads, Q, D] from keys and values [N, heads, K, D]. The bias, [N, heads, Q, K], may be overwritten."""
    if not fused_is_slow(q):
        return F.scaled_dot_product_attention(q, k, v, bias, scale=scale)
    count, heads, queries, keys = *q.shape[:3], k.shape[2]
    # Softmax ignores this shift, and smaller scores lose less when they are rounded.
    k = k - k.mean(2, keepdim=True)
    q, k, v = ((_padded(part) if bias is None else part).flatten(0, 1).contiguous() for part in (q, k, v))
    attended = q.new_empty(*q.shape[:2], v.shape[-1])
    threads = torch.get_num_threads()  # Each takes whole heads.
    step = threads * max(1, _SCORES_AT_A_TIME // (threads * q.shape[1] * k.shape[1]))
    room = q.new_empty(min(step, len(q)), q.shape[1], k.shape[1]) if bias is None else bias.flatten(0, 1)
    for first in range(0, len(q), step):
        some = slice(first, first + step)
        scores = room[: len(q[some])] if bias is None else room[some]
        scores.baddbmm_(q[some], k[some].mT, beta=int(bias is not None), alpha=scale)[..., keys:] = -torch.inf
        torch.bmm(torch.softmax(scores, -1, out=scores), v[some], out=attended[some])
    return torch.unflatten(attended, 0, (count, heads))[:, :, :queries]


def _padded(x: Tensor) -> Tensor:
    return F.pad(x, (0, 0, 0, -x.shape[2] % _WHOLE_ROW))
