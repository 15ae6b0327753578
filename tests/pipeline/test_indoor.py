"""The bundled models, on rendered rooms that they were not trained on."""

import numpy as np
from PIL import Image

import panoseg
from panoseg import catalog, checkpoint
from panoseg.catalog import BUNDLED

SAMPLE, SAMPLE_DEPTH = BUNDLED / "sample.jpg", BUNDLED / "sample_depth.png"
NAMES = [name for name, entry in catalog.MODELS.items() if not entry.heads]


def assert_sensible(result):
    assert result.labels.shape == (1024, 2048)
    assert np.mean(result.labels[:100] == result.classes.index("ceiling")) > 0.9
    assert np.mean(result.labels[-100:] == result.classes.index("floor")) > 0.9
    assert {instance.label for instance in result.instances} >= {"wall", "window", "door", "sofa", "table", "chair"}
    assert np.mean(result.labels[:, 0] == result.labels[:, -1]) > 0.97


def test_each_is_small_and_has_a_card():
    sizes = [catalog.locate(name).stat().st_size for name in NAMES]
    assert max(sizes) <= 8e6
    assert sum(sizes) <= 25e6
    for name in NAMES:
        model, card = checkpoint.open_model(name), (BUNDLED / f"{name}.md").read_text(encoding="utf-8")
        assert model.licence == catalog.MODELS[name].licence
        assert all(f"| {label} |" in card for label in model.classes)


def test_indoor_heeds_the_rooms_own_depth_and_not_another_rooms(room):
    segmenter = panoseg.load()
    alone, own, other = (segmenter.segment(SAMPLE, depth) for depth in (None, SAMPLE_DEPTH, room / "depth_mm.png"))
    assert_sensible(alone)
    assert_sensible(own)
    assert own.logits.shape == (13, 512, 1024)
    assert (alone.modalities, own.modalities, own.warnings) == (("rgb",), ("rgb", "depth"), ())
    assert 0.9 < np.mean(own.labels == alone.labels) < 0.995
    assert np.mean(other.labels == alone.labels) > 0.998


def test_indoor_sam_refines_from_its_own_staggered_views(room):
    uploads = [room / name for name in ("rgb.png", "depth_mm.png", "normals.png")]
    result = panoseg.load("indoor-sam").segment(*uploads, refine=True)
    assert result.modalities == ("rgb", "depth", "normals")
    assert "refine_encoder" not in result.timings_ms
    truth = np.array(Image.open(room / "labels.png"))
    assert np.mean(result.labels == truth) > 0.9
    # The door lies across the seam, so only the second view sees it whole.
    door = truth == result.classes.index("door")
    assert max((mask & door).sum() / (mask | door).sum() for mask in result.proposals) > 0.9


def test_indoor_fine_names_more_things_from_rgb_alone():
    result = panoseg.load("indoor-fine").segment(SAMPLE, SAMPLE_DEPTH)
    assert_sensible(result)
    assert {instance.label for instance in result.instances} >= {"picture", "plant", "lamp"}
    assert result.modalities == ("rgb",)
    assert "RGB alone" in result.warnings[0]
