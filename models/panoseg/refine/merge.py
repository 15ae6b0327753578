"""Sets of masks, and the three steps that thin them: within an image, across modalities and across views."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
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

    def __getitem__(self, chosen: Tensor | list[int]) -> Masks:
        return Masks(self.logits[chosen], self.predicted_iou[chosen], self.stability[chosen])


def joined(sets: Sequence[Masks]) -> Masks:
    return Masks(
        torch.cat([masks.logits for masks in sets]),
        torch.cat([masks.predicted_iou for masks in sets]),
        torch.cat([masks.stability for masks in sets]),
    )


def without_repeats(masks: Masks) -> Masks:
    """Among one image's masks, keep the best of those whose boxes are nearly the same (non-maximum suppression)."""
    boxes = [cv2.boundingRect(mask) for mask in (masks.logits > 0).byte().cpu().numpy()]
    return masks[[int(index) for index in cv2.dnn.NMSBoxes(boxes, masks.predicted_iou.tolist(), 0, SAME_OBJECT_IOU)]]


def across_modalities(sets: Sequence[Masks]) -> Masks:
    """Keep the best of the masks that are nearly the same."""
    masks = joined(sets)
    same = (_mask_ious(masks, masks) > SAME_OBJECT_IOU).cpu()
    kept: list[int] = []
    for index in (masks.predicted_iou * masks.stability).argsort(descending=True, stable=True).tolist():
        if not same[index, kept].any():
            kept.append(index)
    return masks[kept]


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


def _mask_ious(rows: Masks, columns: Masks) -> Tensor:
    a, b = ((masks.logits > 0).flatten(1).float() for masks in (rows, columns))
    shared = a @ b.T
    return shared / (a.sum(1)[:, None] + b.sum(1) - shared)
