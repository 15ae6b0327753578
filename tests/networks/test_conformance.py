"""Against what the PanoSAMic authors' code gives for a seeded head on the real SAM."""

import numpy as np
import pytest

import panoseg
from seeded import write_seeded


@pytest.fixture(scope="module")
def seeded_head(tmp_path_factory):
    path = write_seeded(tmp_path_factory.mktemp("released") / "model.safetensors", "vit_b", modalities=3)
    yield path
    path.unlink()


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 0.02)])
def test_logits_match_the_authors(seeded_head, room, precision, tolerance):
    segmenter = panoseg.load(seeded_head, precision=precision)
    result = segmenter.segment(room / "rgb.png", room / "depth_mm.png", room / "normals.png")

    authors = np.load(room.parent / "vit_b_rgbdn.npz")
    assert (
        np.linalg.norm(result.logits[:, ::7, ::11] - authors["logits"]) / np.linalg.norm(authors["logits"]) < tolerance
    )
    assert (result.labels == authors["labels"]).mean() > 1 - 2 * tolerance
    assert result.modalities == ("rgb", "depth", "normals")
    assert result.classes[8] == "floor"
