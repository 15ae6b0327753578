"""The bundled model, on a rendered room that it was not trained on."""

import numpy as np
import pytest

import panoseg
from panoseg.catalog import BUNDLED


@pytest.fixture(scope="module")
def result():
    return panoseg.load().segment(BUNDLED / "sample.jpg", BUNDLED / "sample_depth.png")


def test_it_labels_the_sample_sensibly(result):
    assert result.labels.shape == (1024, 2048)
    assert result.logits.shape == (13, 512, 1024)
    assert np.mean(result.labels[:100] == result.classes.index("ceiling")) > 0.9
    assert np.mean(result.labels[-100:] == result.classes.index("floor")) > 0.9
    assert {instance.label for instance in result.instances} >= {"wall", "window", "door", "sofa", "table", "chair"}
    assert np.mean(result.labels[:, 0] == result.labels[:, -1]) > 0.97


def test_it_says_that_it_labels_from_rgb_alone(result):
    assert (result.model, result.modalities) == ("indoor", ("rgb",))
    assert "RGB alone" in result.warnings[0]
