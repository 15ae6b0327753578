"""What the bundled models get after their head is trained."""

import numpy as np
import pytest
import torch

from panoseg import checkpoint
from panoseg.outputs.segments.scores import calibrated
from panoseg_training.bundled.__main__ import finish
from panoseg_training.bundled.calibration import Candidate, candidates, fit_offsets
from panoseg_training.bundled.depth import Frame, train_side
from panoseg_training.datasets import Dataset


def test_offsets_make_each_classs_score_its_share_that_is_right():
    shares = {"door": 0.9, "lamp": 0.3}
    found = [Candidate(name, 0.7, index < 400 * share) for name, share in shares.items() for index in range(400)]
    scores = calibrated(np.full(2, 0.7), np.arange(2), list(shares), fit_offsets(found))
    assert scores == pytest.approx(list(shares.values()), abs=0.02)


def test_a_part_is_right_if_most_of_its_labelled_pixels_are():
    labels, truth = np.zeros((2, 64, 128), np.uint8)
    labels[20:40, 10:30] = labels[20:40, 50:70] = labels[20:40, 90:110] = 1
    truth[20:40, 10:25], truth[20:40, 50:55], truth[20:40, 90:110] = 1, 1, 255
    logits = 3 * (labels == np.arange(2)[:, None, None]).astype(np.float32)
    assert [part.right for part in candidates(logits, truth, ("wall", "sofa")) if part.label == "sofa"] == [True, False]


def test_a_depth_side_learns_to_tell_by_height_what_the_photo_cannot():
    def frame(start):
        table = torch.zeros(16, 16, dtype=torch.bool)
        table[4:12, start : start + 8] = True
        shape = torch.stack([130 - 15 * table, 20 + 60 * table, torch.full((16, 16), 254)]).float()
        return Frame(torch.zeros(2, 16, 16), shape, table.repeat_interleave(2, 0).repeat_interleave(2, 1).byte())

    _, side = train_side([frame(start) for start in (1, 3, 7)], Dataset(("floor", "table"), (), ()), steps=60)
    unseen = frame(5)
    labels = side(unseen.images()[None], unseen.logits[None])[0].argmax(0)
    assert (labels == unseen.labels[::2, ::2]).float().mean() > 0.95


@pytest.mark.parametrize(("head", "same_classes"), [("indoor-fine", True), ("indoor-sam", False)])
def test_a_head_borrows_edges_from_any_model_and_the_rest_from_one_with_its_classes(head, same_classes, tmp_path):
    finish("", head, str(tmp_path / "model.safetensors"), "indoor-fine")
    made, donor = checkpoint.read(tmp_path / "model.safetensors"), checkpoint.open_model("indoor-fine")
    assert all(made.state[name].equal(tensor) for name, tensor in donor.state.items() if name.startswith("edges."))
    assert donor.score_offsets
    assert (made.score_offsets == donor.score_offsets) == same_classes
    assert (made.depth_side.architecture == "shape-side") == same_classes
