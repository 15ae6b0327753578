"""Training panoramas pieced together from vertical strips of cached features.

A step then sees many buildings for the price of one, rare classes turn up more often, and the head cannot tell a
class by the room that it is in. Rows keep their meaning, and nothing passes through the encoder again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from panoseg_training.loop.feature_cache import read_features
from panoseg_training.loop.losses import class_weights

# A strip is drawn in proportion to the sum, over its pixels, of their class's frequency to minus this power.
RARITY_POWER = 0.6


@dataclass(frozen=True)
class Variant:
    features: Path
    labels: Tensor


class Mosaics:
    def __init__(self, variants: Sequence[Variant], pixels: Tensor, columns: int, strips: int) -> None:
        """`pixels` counts each class's training pixels, and `columns` is the features' width in tokens."""
        self.variants, self.columns, self.strips = variants, columns, strips
        rarity = torch.zeros(256)
        rarity[: len(pixels)] = class_weights(pixels, RARITY_POWER)
        by_column = torch.stack([rarity[one.labels.long()].sum(0).view(columns, -1).sum(1) for one in variants])
        by_start = torch.stack([by_column.roll(-step, 1) for step in range(columns // strips)]).sum(0).double()
        self.chances = (by_start / by_start.sum()).flatten().numpy()

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Features [V,M,4,h,w,C] and their labels."""
        features, labels = [], []
        for choice in rng.choice(len(self.chances), self.strips, p=self.chances):
            index, start = divmod(int(choice), self.columns)
            window = (start + torch.arange(self.columns // self.strips)) % self.columns
            variant = self.variants[index]
            # View v is the panorama rolled by v halves.
            views = enumerate(read_features(variant.features))
            features.append(
                [view.index_select(-2, (window + v * self.columns // 2) % self.columns) for v, view in views]
            )
            labels.append(variant.labels.unflatten(1, (self.columns, -1))[:, window].flatten(1))
        half = self.strips // 2
        views_in_order = [view[v * half :] + view[: v * half] for v, view in enumerate(zip(*features, strict=True))]
        return torch.stack([torch.cat(view, dim=-2) for view in views_in_order]), torch.cat(labels, dim=1)
