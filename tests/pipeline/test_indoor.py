"""The bundled models, on rendered rooms that they were not trained on."""

import numpy as np
import torch
from PIL import Image

import panoseg
from panoseg import catalog, checkpoint
from panoseg.catalog import BUNDLED
from panoseg.networks.folding import Folding

SAMPLE, SAMPLE_DEPTH = BUNDLED / "sample.jpg", BUNDLED / "sample_depth.png"
NAMES = [name for name, entry in catalog.MODELS.items() if not entry.heads]


def assert_sensible(result):
    assert result.labels.shape == (1024, 2048)
    assert np.mean(result.labels[:100] == result.classes.index("ceiling")) > 0.9
    # The rug reaches into these rows.
    assert np.mean(result.labels[-100:] == result.classes.index("floor")) > 0.8
    assert result.mask(*{"floor", "rug"} & {*result.classes})[-100:].mean() > 0.99
    assert {instance.label for instance in result.instances} >= {"wall", "window", "door", "sofa", "table", "chair"}
    assert np.mean(result.labels[:, 0] == result.labels[:, -1]) > 0.97


def test_each_is_small_and_has_a_card():
    sizes = [catalog.locate(name).stat().st_size for name in NAMES]
    assert max(sizes) <= 8e6
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) <= 25e6
    for name in NAMES:
        model, card = (
            checkpoint.open_model(name),
            (BUNDLED / f"{catalog.MODELS[name].weights}.md").read_text(encoding="utf-8"),
        )
        assert model.licence == catalog.MODELS[name].licence
        assert model.classes == catalog.MODELS[name].classes
        assert all(f"| {label} |" in card for label in model.classes)


def test_indoor_heeds_the_rooms_own_depth_and_not_another_rooms(room):
    segmenter = panoseg.load()
    alone, own = (segmenter.segment(SAMPLE, depth) for depth in (None, SAMPLE_DEPTH))
    assert_sensible(alone)
    assert_sensible(own)
    assert own.logits.shape == (13, 512, 1024)
    assert (alone.modalities, own.modalities, own.warnings) == (("rgb",), ("rgb", "depth"), ())
    assert 0.9 < np.mean(own.labels == alone.labels) < 0.995
    assert own.outdoors < 0.01
    assert segmenter.prepare(SAMPLE, room / "depth_mm.png").modalities == ("rgb",)


def test_indoor_sam_refines_from_its_own_staggered_views(room):
    uploads = [room / name for name in ("rgb.png", "depth_mm.png")]
    result = panoseg.load("indoor-sam").segment(*uploads, refine=True)
    assert result.modalities == ("rgb", "depth")
    assert "refine_encoder" not in result.timings_ms
    truth = np.array(Image.open(room / "labels.png"))
    assert np.mean(result.labels == truth) > 0.9
    # The door lies across the seam, so only the second view sees it whole.
    door = truth == result.classes.index("door")
    assert max((mask & door).sum() / (mask | door).sum() for mask in result.proposals) > 0.9


def test_indoor_fast_names_more_things_with_the_same_encoder_in_memory():
    segmenters = [panoseg.load(name) for name in catalog.DEFAULT_SERVED]
    assert len({id(segmenter._heads[1]().model.encoder) for segmenter in segmenters}) == 1
    result = segmenters[2].segment(SAMPLE, SAMPLE_DEPTH)
    assert_sensible(result)
    assert {instance.label for instance in result.instances} >= {"picture", "plant", "lamp"}
    assert not {"person", "tripod", "outdoors"} & {instance.label for instance in result.instances}
    assert result.modalities == ("rgb", "depth")


def test_a_folded_model_still_tells_what_is_outdoors():
    logits = torch.zeros(1, 33, 8, 16)
    logits[:, catalog.FINE_CLASSES.index("outdoors"), :4] = logits[:, catalog.FINE_CLASSES.index("rug"), 4:] = 20
    folding = Folding(catalog.COUNTS_AS, catalog.STANFORD2D3DS_CLASSES)
    assert folding.outdoor_cells(logits)[0].mean(1).tolist() == [1] * 4 + [0] * 4
    assert [catalog.STANFORD2D3DS_CLASSES[label] for label in folding(logits)[0, :, 3:5, 0].argmax(0)] == [
        "clutter",
        "floor",
    ]
