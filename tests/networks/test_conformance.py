"""Against what the PanoSAMic authors' code gives for a seeded head on the real SAM.

The room is not the panorama that SAM's padding and integers are tuned on, so `auto` is tested on a picture new to it.
"""

import numpy as np
import pytest

import panoseg
from panoseg.networks.encoders import sam
from panoseg.networks.encoders.vit import read_picture
from seeded import write_seeded


@pytest.fixture(scope="module")
def seeded_head(tmp_path_factory):
    path = write_seeded(tmp_path_factory.mktemp("released") / "model.safetensors", "vit_b", modalities=3)
    yield path
    path.unlink()


def test_the_room_is_not_the_stand_in(room):
    assert (read_picture(room / "rgb.png", sam.SIZE) - read_picture(sam.STAND_IN, sam.SIZE)).abs().mean() > 15


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 0.02)])
def test_logits_match_the_authors(seeded_head, room, precision, tolerance):
    segmenter = panoseg.load(seeded_head, precision=precision)
    result = segmenter.segment(room / "rgb.png", room / "depth_mm.png", room / "normals.png")

    authors = np.load(room.parent / "vit_b_rgbdn.npz")
    error = np.linalg.norm(result.logits[:, ::7, ::11] - authors["logits"]) / np.linalg.norm(authors["logits"])
    assert error < tolerance
    assert (result.labels == authors["labels"]).mean() > 1 - 2 * tolerance
    assert result.modalities == ("rgb", "depth", "normals")
    assert result.classes[8] == "floor"
