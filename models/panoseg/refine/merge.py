"""Sets of masks, and the three steps that thin them: within an image, across modalities and across views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

SAME_OBJECT_IOU = 0.7
SAME_QUALITY = 0.01


@dataclass(frozen=True)
class Masks:
    """Masks stay logits on SAM's own 128 x 256 grid until the last step, a sixteenth of the panorama's pixels."""

    logits: Tensor  # [n, h, w]
    predicted_iou: Tensor  # [n]
    stability: Tensor  # [n]

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, chosen: Tensor | list[int]) -> "Masks":
        return Masks(self.logits[chosen], self.predicted_iou[chosen], self.stability[chosen])


def joined(sets: Sequence[Masks]) -> Masks:
    return Masks(
        torch.cat([masks.logits for masks in sets]),
        torch.cat([masks.predicted_iou for masks in sets]),
        torch.cat([masks.stability for masks in sets]),
    )


def without_repeats(masks: Masks) -> Masks:
    """Box NMS among one image's masks."""
    return masks[_suppress(_box_ious(masks.logits > 0), masks.predicted_iou)]


def across_modalities(sets: Sequence[Masks]) -> Masks:
    masks = joined(sets)
    return masks[_suppress(_mask_ious(masks, masks), masks.predicted_iou * masks.stability)]


def across_views(first: Masks, second: Masks) -> Masks:
    """Where both views found an object, keep the better mask or, if they are as good, the larger."""
    both = joined([first, second])
    if not (first and second):
        return both
    overlaps, twins = _mask_ious(second, first).max(dim=1)
    quality, area = both.predicted_iou.tolist(), (both.logits > 0).sum((1, 2)).tolist()
    kept = list(range(len(first)))
    for index, (overlap, twin) in enumerate(zip(overlaps.tolist(), twins.tolist(), strict=True), len(first)):
        gain = quality[index] - quality[kept[twin]]
        if overlap <= SAME_OBJECT_IOU:
            kept.append(index)
        elif gain > SAME_QUALITY or (gain >= -SAME_QUALITY and area[index] > area[kept[twin]]):
            kept[twin] = index
    return both[kept]


def _suppress(overlaps: Tensor, scores: Tensor) -> list[int]:
    """Greedy NMS. The overlaps come from the device as one matrix; the walk through it is serial anyway."""
    clashes = (overlaps > SAME_OBJECT_IOU).cpu().numpy()
    dropped = np.zeros(len(scores), dtype=bool)
    kept = []
    for index in scores.argsort(descending=True, stable=True).tolist():
        if not dropped[index]:
            kept.append(index)
            dropped |= clashes[index]
    return kept


def _mask_ious(rows: Masks, columns: Masks) -> Tensor:
    a, b = ((masks.logits > 0).flatten(1).float() for masks in (rows, columns))
    shared = a @ b.T
    return shared / (a.sum(1)[:, None] + b.sum(1) - shared)


def _box_ious(masks: Tensor) -> Tensor:
    # A box is a span of rows times a span of columns, so two boxes' overlap is a product too.
    shared = torch.ones(len(masks), len(masks), device=masks.device)
    for axis in (1, 2):
        hits = masks.view(torch.uint8).amax(axis)
        span = (hits.cummax(1).values & hits.flip(1).cummax(1).values.flip(1)).float()
        shared *= span @ span.T
    areas = shared.diagonal()
    return shared / (areas[:, None] + areas - shared)
