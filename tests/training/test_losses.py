import pytest
import torch
from torch.nn import functional as F

from panoseg.networks import PanoSAMicConfig
from panoseg_training.datasets.dataset import Dataset, Group
from panoseg_training.loop.losses import LabelMeanings, SegmentationLoss
from panoseg_training.loop.optimizers import build_optimizer, learning_rate
from panoseg_training.recipe import Loss, Optimizer

GENERATOR = torch.Generator().manual_seed(0)
LOGITS = torch.randn(2, 4, 6, 8, generator=GENERATOR)
LABELS = torch.tensor([0, 1, 2, 255], dtype=torch.uint8)[torch.randint(4, (2, 6, 8), generator=GENERATOR)]
KNOWN = LABELS != 255


def loss(logits=LOGITS, labels=LABELS, pixels=(1, 1, 1, 1), progress=0, groups=(), **settings):
    meanings = LabelMeanings(Dataset(tuple("abcd"), (), (), groups=groups))
    return SegmentationLoss(Loss(**settings), meanings, torch.tensor(pixels))(logits, labels, progress)


def test_weighted_cross_entropy_is_torchs():
    expected = F.cross_entropy(LOGITS, LABELS.long(), torch.tensor([1.0, 4, 2, 40]), ignore_index=255)
    torch.testing.assert_close(loss(pixels=(1600, 100, 400, 0), class_weight_power=0.5), expected)


def test_a_label_that_stands_for_a_group_is_met_by_any_member_and_by_no_other_class():
    labels, groups = torch.full_like(LABELS, 4), (Group((1, 2), None),)
    expected = -LOGITS.softmax(1)[:, 1:3].sum(1).log().mean()
    torch.testing.assert_close(loss(labels=labels, groups=groups), expected)
    torch.testing.assert_close(loss(groups=groups, jaccard=1), loss(jaccard=1))
    sure = [50 * (torch.arange(4) == label).float()[:, None, None].expand_as(LOGITS) for label in range(4)]
    jaccard = [loss(one, labels, groups=(Group((1, 2), 1),), cross_entropy=0, jaccard=1) for one in sure]
    assert jaccard == pytest.approx([1, 0, 0, 1], abs=1e-4)


def test_focal_loss_discounts_what_is_already_right():
    surprise = F.cross_entropy(LOGITS, LABELS.long(), ignore_index=255, reduction="none")[KNOWN]
    torch.testing.assert_close(loss(focal_gamma=2), ((1 - (-surprise).exp()) ** 2 * surprise).mean())


def test_jaccard_is_the_soft_iou_of_the_labelled_classes():
    p, hot = LOGITS.softmax(1).movedim(1, -1)[KNOWN][:, :3], F.one_hot(LABELS[KNOWN].long())
    expected = 1 - ((p * hot).sum(0) / (p + hot - p * hot).sum(0)).mean()
    torch.testing.assert_close(loss(cross_entropy=0, jaccard=1), expected)


def test_the_mix_follows_its_schedule():
    mixed = loss(cross_entropy=[1, 0], jaccard=[0, 1, 0], progress=0.25)
    torch.testing.assert_close(mixed, 0.75 * loss() + 0.5 * loss(cross_entropy=0, jaccard=1))


def test_a_crop_with_no_labels_teaches_nothing():
    logits = (100 * LOGITS).requires_grad_()
    value = loss(logits, torch.full_like(LABELS, 255), jaccard=1, focal_gamma=0.5)
    value.backward()
    assert value == 0
    assert not logits.grad.any()


def test_the_rate_warms_up_holds_and_decays():
    settings = Optimizer(rate=1, warm_up=0.2, hold=0.3, decay="linear")
    assert [learning_rate(settings, step, 10) for step in range(10)] == pytest.approx(
        [0.5, 1, 1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2]
    )


def test_norms_and_biases_do_not_decay_even_with_a_weight_per_element():
    head = PanoSAMicConfig("dinov2-small", 3, size=(64, 128)).build()
    decayed, free = build_optimizer(Optimizer(weight_decay=0.1), head, 10).param_groups
    assert (decayed["weight_decay"], free["weight_decay"]) == (0.1, 0)
    expected = {id(value) for name, value in head.named_parameters() if "norm" in name or "bias" in name}
    assert {id(value) for value in free["params"]} == expected
