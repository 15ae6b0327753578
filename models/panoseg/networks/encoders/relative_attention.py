"""SAM's attention, which adds a learnt bias to each score by how many rows and columns apart the two tokens are.

The bias of a query for the key at (row, column) is `by_row[row] + by_column[column]`. Both ways of adding it take q as
[N, heads, Q, D], k and v as [N, heads, rows x columns, D], and the two terms as [N, heads, Q, rows or columns].
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.networks.encoders.attention import attention, fused_is_slow

# Few enough that a slice of the bias is still in the CPU's cache when the kernel reads it.
BIAS_ELEMENTS_PER_SLICE = 3_000_000


def relative_attention(
    q: Tensor, k: Tensor, v: Tensor, columns: int, row_table: Tensor, column_table: Tensor
) -> Tensor:
    """The keys lie on a grid, and the queries on its first rows. Returns [N, Q, heads x D]."""
    grid = q.unflatten(2, (-1, columns))  # [N, heads, query rows, columns, D]
    row_codes = _offset_codes(row_table, grid.shape[2], k.shape[2] // columns)
    by_row = torch.einsum("nhrcd,rkd->nhrck", grid, row_codes).flatten(2, 3)
    by_column = torch.einsum("nhrcd,ckd->nhrck", grid, _offset_codes(column_table, columns, columns)).flatten(2, 3)
    few_channels = by_row.shape[-1] + columns < q.shape[-1]
    attend = bias_in_channels if q.is_cuda or (few_channels and fused_is_slow(q)) else bias_in_slices
    return attend(q, k, v, by_row, by_column).transpose(1, 2).flatten(2)


def _offset_codes(table: Tensor, queries: int, keys: int) -> Tensor:
    """[2 side - 1, D] -> [queries, keys, D]."""
    offsets = torch.arange(queries, device=table.device)[:, None] - torch.arange(keys, device=table.device)
    return table[offsets + table.shape[0] // 2]


def bias_in_channels(q: Tensor, k: Tensor, v: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    """Makes the product of q and k include the bias, so that the bias is never stored and flash attention can run.

    The two terms are appended to q, and a one-hot row and column to k. The wider product suits a GPU, and a CPU with
    bfloat16 in a small window.
    """
    depth, rows, columns = q.shape[-1], by_row.shape[-1], by_column.shape[-1]
    row_of_key = torch.eye(rows, dtype=k.dtype, device=k.device).repeat_interleave(columns, dim=0)
    column_of_key = torch.eye(columns, dtype=k.dtype, device=k.device).repeat(rows, 1)
    places = torch.cat([row_of_key, column_of_key], dim=-1).expand(*k.shape[:2], -1, -1)
    q, k = torch.cat([q * depth**-0.5, by_row, by_column], dim=-1), torch.cat([k, places], dim=-1)
    if not fused_is_slow(q):
        width = -(-q.shape[-1] // 8) * 8  # The fused kernel wants one width for all three, a multiple of 8.
        q, k, v = (F.pad(part, (0, width - part.shape[-1])) for part in (q, k, v))
    return attention(q, k, v, scale=1.0)[..., :depth]


def bias_in_slices(q: Tensor, k: Tensor, v: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    """Builds the bias a slice at a time. On a CPU that costs less than the wider products above."""
    queries, keys = q.shape[2], k.shape[2]
    query_slices = -(-queries * keys // BIAS_ELEMENTS_PER_SLICE)
    heads_per_slice = 1 if query_slices > 1 else 4
    attended = []
    for first in range(0, q.shape[1], heads_per_slice):
        heads = slice(first, first + heads_per_slice)
        head_k, head_v = k[:, heads].contiguous(), v[:, heads].contiguous()
        slices = zip(*(part[:, heads].chunk(query_slices, dim=2) for part in (q, by_row, by_column)), strict=True)
        parts = []
        for some_q, row, column in slices:
            bias = (row.contiguous()[..., None] + column.contiguous()[..., None, :]).flatten(-2)
            parts.append(attention(some_q, head_k, head_v, q.shape[-1] ** -0.5, bias))
        attended.append(torch.cat(parts, dim=2))
    return torch.cat(attended, dim=1)
