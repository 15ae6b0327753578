"""Training panoramas pieced together from vertical strips of cached features.

A step then sees many buildings for the price of one, rare classes turn up more often, and the head cannot tell a
class by the room that it is in. Nothing passes through the encoder again. An ordinary photo is half as tall as a
panorama, so two of them make one strip.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from panoseg_training.datasets.dataset import Source
from panoseg_training.loop.feature_cache import read_features

# A strip is drawn in proportion to the sum, over its pixels, of their class's frequency to minus this power.
RARITY_POWER = 0.6


@dataclass(frozen=True)
class Variant:
    features: Path
    labels: Tensor
    source: Source | None = None


class Mosaics:
    def __init__(self, variants: Sequence[Variant], rarity: Tensor, grid: tuple[int, int], strips: int) -> None:
        """`rarity` weighs each label, and `grid` is the rows and columns of a panorama's features."""
        self.strips, self.rows, self.width = strips, grid[0], grid[1] // strips
        self.pixels = max(len(variant.labels) for variant in variants) // self.rows
        sources = list(dict.fromkeys(variant.source for variant in variants))
        self.shares = [one.share if one else 1 - sum(other.share for other in sources if other) for one in sources]
        self.pools = [self._pool([one for one in variants if one.source == source], rarity) for source in sources]

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Features [V, M, maps, h, w, C] and their labels."""
        pools = rng.choice(len(self.pools), self.strips, p=self.shares) if self.pools[1:] else [0] * self.strips
        features, labels = [], []
        for pool in map(int, pools):
            parts = [self._strip(pool, rng)]
            if len(parts[0][1]) < self.rows * self.pixels:
                parts.append(self._strip(pool, rng))
            features.append(torch.cat([part[0] for part in parts], dim=-3))
            labels.append(torch.cat([part[1] for part in parts]))
        half = self.strips // 2
        views_in_order = [view[v * half :] + view[: v * half] for v, view in enumerate(zip(*features, strict=True))]
        return torch.stack([torch.cat(view, dim=-2) for view in views_in_order]), torch.cat(labels, dim=1)

    def _pool(self, variants: list[Variant], rarity: Tensor) -> tuple[list[tuple[Variant, int]], np.ndarray]:
        """Every place where a strip can start, and its chance. Only a panorama's strips cross the seam."""
        starts, weights = [], []
        for variant in variants:
            by_column = rarity[variant.labels.long()].sum(0).view(-1, self.pixels).sum(1)
            wraps = variant.source is None or variant.source.panoramas
            count = len(by_column) if wraps else len(by_column) - self.width + 1
            weights.append(torch.stack([by_column.roll(-step) for step in range(self.width)]).sum(0)[:count])
            starts += [(variant, start) for start in range(count)]
        chances = torch.cat(weights).double()
        return starts, (chances / chances.sum()).numpy()

    def _strip(self, pool: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        starts, chances = self.pools[pool]
        variant, start = starts[rng.choice(len(starts), p=chances)]
        features = read_features(variant.features)
        columns = features.shape[-2]
        window = (start + torch.arange(self.width)) % columns
        # View v is the panorama rolled by v halves.
        views = [view.index_select(-2, (window + v * columns // 2) % columns) for v, view in enumerate(features)]
        return torch.stack(views), variant.labels.unflatten(1, (columns, -1))[:, window].flatten(1)
