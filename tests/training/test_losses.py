import pytest
import torch
from torch.nn import functional as F

from panoseg.networks import PanoSAMicConfig
from panoseg_training.loop.losses import SegmentationLoss, class_weights
from panoseg_training.loop.optimizers import build_optimizer, learning_rate
from panoseg_training.recipe import Loss, Optimizer

GENERATOR = torch.Generator().manual_seed(0)
LOGITS = torch.randn(2, 4, 6, 8, generator=GENERATOR)
LABELS = torch.tensor([0, 1, 2, 255], dtype=torch.uint8)[torch.randint(4, (2, 6, 8), generator=GENERATOR)]
KNOWN = LABELS != 255


def loss(logits=LOGITS, labels=LABELS, weights=(1, 1, 1, 1), progress=0, **settings):
    return SegmentationLoss(Loss(**settings), torch.as_tensor(weights).float())(logits, labels, progress)


def test_weighted_cross_entropy_is_torchs():
    weights = class_weights(torch.tensor([1600, 100, 400, 0]), 0.5)
    assert (weights[:3] / weights[0]).tolist() == pytest.approx([1, 4, 2])
    torch.testing.assert_close(loss(weights=weights), F.cross_entropy(LOGITS, LABELS.long(), weights, ignore_index=255))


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
