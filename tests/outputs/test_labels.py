import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from outputs.results import CHAIR, WALL, box, segmentation, smooth_logits
from panoseg.geometry.sphere import rays, sample, turn
from panoseg.inputs import Placement
from panoseg.outputs.softmax import softmax
from panoseg.refine.vote import resize_nearest, vote


def test_at_the_models_size_labels_are_the_arg_max():
    logits = np.random.default_rng(0).normal(size=(13, 64, 128)).astype(np.float32).round(1)
    result = segmentation(logits=logits)
    assert result.labels.dtype == np.uint8
    np.testing.assert_array_equal(result.labels, logits.argmax(0))


@pytest.mark.parametrize("size", [(32, 64), (100, 200), (479, 961), (700, 1400)])
def test_enlarged_edges_lie_where_the_logits_cross(size):
    logits = smooth_logits(rays((64, 128)))
    result = segmentation(logits=logits, placement=size)
    interpolated = sample(torch.from_numpy(logits), rays(size)).numpy().argmax(0)
    blocks = resize_nearest(result.grid_labels, size)
    assert np.sum(result.labels != interpolated) < 0.2 * np.sum(blocks != interpolated)


@pytest.mark.parametrize(
    ("pitch", "roll", "window"),
    [
        (23, 0, (0, 0, 1200, 600)),
        (-40, 70, (0, 0, 1200, 600)),
        (0, 0, (0, 99, 1200, 501)),
        (10, -5, (900, 50, 1500, 400)),
    ],
)
def test_labels_are_turned_back_and_cropped(pitch, roll, window):
    left, top, right, bottom = window
    placement = Placement(
        (bottom - top, right - left), (left / 1200, top / 600, right / 1200, bottom / 600), pitch, roll
    )
    labels = segmentation(logits=smooth_logits(rays((64, 128))), placement=placement).labels
    stored = smooth_logits(turn(rays((600, 1200)), placement.rotation)).argmax(0)
    assert np.mean(labels != stored[top:bottom, np.arange(left, right) % 1200]) < 0.03


def test_rolling_the_logits_only_rolls_the_enlarged_labels():
    logits = smooth_logits(rays((64, 128)))
    labels = segmentation(logits=logits, placement=(512, 1024)).labels
    rolled = segmentation(logits=np.roll(logits, 64, 2), placement=(512, 1024)).labels
    assert np.mean(np.roll(rolled, 512, 1) != labels) < 1e-3


def test_a_masks_edges_are_smooth_too_and_a_thin_line_survives():
    def disc(scale):
        y, x = (np.indices((512 * scale, 1024 * scale), sparse=False) + 0.5) / scale
        return np.hypot(y - 200, x - 300) < 40

    labels = np.where(box(165, 235, 265, 335) & disc(1), CHAIR, WALL)
    labels[300:400, 700] = CHAIR
    result = segmentation(labels, placement=(2048, 4096), proposals=disc(1)[None])
    chair = result.labels == CHAIR
    blocks = disc(1).repeat(4, 0).repeat(4, 1)
    assert np.sum((chair != disc(4))[:, :2000]) < 0.6 * np.sum(blocks != disc(4))
    assert (chair[1204:1596, 2790:2814].sum(axis=1) >= 2).all()


def test_two_results_are_worked_out_at_the_same_time(monkeypatch):
    both = threading.Barrier(2, timeout=20)

    def meeting(logits):
        both.wait()
        return softmax(logits)

    monkeypatch.setattr("panoseg.outputs.segmentation.softmax", meeting)
    results = [segmentation(np.full((64, 128), label)) for label in (WALL, CHAIR)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda result: result.instances[0].label, results)) == ["wall", "chair"]


def test_transparent_pixels_have_no_label():
    photo = np.full((128, 256, 4), 255, np.uint8)
    photo[..., 0] = 9
    photo[100:, :, 3] = 0
    result = segmentation(np.full((64, 128), WALL), photo=photo)
    assert (result.labels[:100] == WALL).all()
    assert (result.labels[104:] == 255).all()
    assert not result.instances[0].mask[104:].any()


def test_the_vote_counts_unrefined_labels_and_paints_small_masks_last():
    labels = np.where(box(100, 130, 100, 130) | box(300, 310, 300, 310), CHAIR, WALL).astype(np.uint8)
    labels[0, :] = 255
    labels[450:460, 900:910] = CHAIR
    voted = vote(labels, np.stack([box(0, 400, 0, 800), box(98, 132, 98, 132), box(0, 0, 0, 0)]))
    np.testing.assert_array_equal(voted == CHAIR, box(98, 132, 98, 132) | box(450, 460, 900, 910))
    assert (voted[0] == 255).all()


@pytest.mark.parametrize("scale", [1 / 8, 2])
def test_the_vote_works_on_any_grid(scale):
    def scaled(*edges):
        return box(*(int(edge * scale) for edge in edges), size=(int(512 * scale), int(1024 * scale)))

    labels = np.where(scaled(160, 304, 160, 320), CHAIR, WALL).astype(np.uint8)
    result = segmentation(labels, proposals=box(160, 320, 160, 320)[None])
    assert np.mean((result.labels == CHAIR) != scaled(160, 320, 160, 320)) < 2e-5
    assert [instance.label for instance in result.instances] == ["wall", "chair"]
