"""Where CMX's RGB and depth streams meet after each stage."""

import torch
from torch import Tensor, nn


class Rectification(nn.Module):
    """Adds to each stream the other's features, weighted by channel and by pixel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.by_channel = nn.Sequential(
            nn.Linear(4 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, 2 * width), nn.Sigmoid()
        )
        self.by_pixel = nn.Sequential(nn.Conv2d(2 * width, width, 1), nn.ReLU(), nn.Conv2d(width, 2, 1), nn.Sigmoid())

    def forward(self, rgb: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.cat([rgb, depth], dim=1)
        pooled = torch.cat([both.mean((2, 3)), both.amax((2, 3))], dim=1)
        rgb_channels, depth_channels = (self.by_channel(pooled) / 2)[..., None, None].chunk(2, dim=1)  # [B, C, 1, 1]
        rgb_pixels, depth_pixels = (self.by_pixel(both) / 2).chunk(2, dim=1)  # [B, 1, h, w]
        return rgb + (depth_channels + depth_pixels) * depth, depth + (rgb_channels + rgb_pixels) * rgb


class Fusion(nn.Module):
    """Cross-attention that is linear in the number of tokens, then a convolutional merge into one feature map."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.rgb = _Exchange(width, heads)
        self.depth = _Exchange(width, heads)
        self.shortcut = nn.Conv2d(2 * width, width, 1, bias=False)
        self.merge = nn.Sequential(
            nn.Conv2d(2 * width, width, 1),
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            nn.ReLU(),
            nn.Conv2d(width, width, 1),
            nn.BatchNorm2d(width),
        )
        self.norm = nn.BatchNorm2d(width)

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        x, y = rgb.flatten(2).mT, depth.flatten(2).mT  # [B, C, h, w] -> [B, hw, C]
        x_kept, x_query, x_context = self.rgb.offer(x)
        y_kept, y_query, y_context = self.depth.offer(y)
        x = self.rgb.take(x, x_kept, x_query, y_context)
        y = self.depth.take(y, y_kept, y_query, x_context)
        both = torch.cat([x, y], dim=2).mT.unflatten(2, rgb.shape[2:])  # [B, 2C, h, w]
        fused: Tensor = self.norm(self.shortcut(both) + self.merge(both))
        return fused


class _Exchange(nn.Module):
    """One stream's side of the cross-attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.split = nn.Linear(width, 2 * width)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.join = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)

    def offer(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The part that bypasses attention, the query, and a context [B, heads, D, D] for the other stream."""
        kept, query = self.split(tokens).relu().chunk(2, dim=2)
        key, value = (self._by_head(part).float() for part in self.key_value(query).chunk(2, dim=2))
        # A sum over every token of a region overflows float16.
        with torch.autocast(tokens.device.type, enabled=False):
            context = (key.mT @ value * key.shape[-1] ** -0.5).softmax(dim=-2)
        return kept, query, context

    def take(self, tokens: Tensor, kept: Tensor, query: Tensor, context: Tensor) -> Tensor:
        attended = (self._by_head(query) @ context.to(query.dtype)).transpose(1, 2).flatten(2)
        output: Tensor = self.norm(tokens + self.join(torch.cat([kept, attended], dim=2)))
        return output

    def _by_head(self, tokens: Tensor) -> Tensor:
        return torch.unflatten(tokens, 2, (self.heads, -1)).transpose(1, 2)  # [B, hw, C] -> [B, heads, hw, D]
