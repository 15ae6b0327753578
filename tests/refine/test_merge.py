import torch
from torchvision.ops import masks_to_boxes, nms

from panoseg.refine import merge


def masks(*spans, iou):
    """Each mask is a range of the 40 columns."""
    columns = torch.arange(40)
    inside = torch.stack([(columns >= first) & (columns < last) for first, last in spans])
    return merge.Masks(inside[:, None].expand(-1, 4, -1).float() - 0.5, torch.tensor(iou), torch.ones(len(spans)))


def columns_of(found):
    return [(row > 0).nonzero().flatten().tolist() for row in found.logits[:, 0]]


def test_box_suppression_matches_torchvision():
    generator = torch.Generator().manual_seed(0)
    logits = torch.full((200, 16, 16), -1.0)
    for one in logits:
        rows, columns = torch.randint(16, (2, 3), generator=generator)
        one[rows, columns] = 1
    scores = torch.rand(200, generator=generator)
    boxes = masks_to_boxes(logits > 0) + torch.tensor([0, 0, 1, 1])
    kept = merge.without_repeats(merge.Masks(logits, scores, torch.ones(200)))
    assert torch.equal(kept.predicted_iou, scores[nms(boxes, scores, 0.7 + 1e-6)])


def test_modalities_keep_the_best_of_each_object():
    merged = merge.across_modalities([masks((0, 10), (20, 24), iou=[0.9, 0.9]), masks((1, 10), iou=[0.95])])
    assert columns_of(merged) == [list(range(1, 10)), list(range(20, 24))]


def test_views_keep_the_better_mask_then_the_larger_and_add_the_new():
    first = masks((1, 5), (6, 10), (11, 15), iou=[0.90, 0.95, 0.95])
    rolled = masks((21, 24), (26, 31), (31, 36), (18, 22), iou=[0.95, 0.945, 0.90, 0.9])
    second = merge.Masks(rolled.logits.roll(20, -1), rolled.predicted_iou, rolled.stability)
    assert columns_of(merge.across_views(first, second)) == [
        [1, 2, 3],
        [6, 7, 8, 9, 10],
        [11, 12, 13, 14],
        [0, 1, 38, 39],
    ]


def test_no_masks_merge_to_none():
    none = masks((0, 1), iou=[0.9])[[]]
    assert len(merge.across_views(merge.without_repeats(none), merge.across_modalities([none, none]))) == 0
