"""A tiny depth side is trained, joined to a tiny head, and served."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import panoseg
from panoseg import checkpoint
from panoseg.errors import InputError
from panoseg_training.augmentation.depth_faults import simulated_logits
from panoseg_training.evaluation import evaluate, targets_of_model
from panoseg_training.recipe import Data, read_recipe
from panoseg_training.trainer import fit

SIDE_RECIPE = """
[model]
architecture = "depth-side"
size = [16, 32]
width = 4
[augment]
roll = true
[optimizer]
rate = 2e-2
[train]
steps = 50
device = "cpu"
precision = "fp32"
"""


@pytest.fixture(scope="module")
def side(rooms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("side")
    (folder / "side.toml").write_text(SIDE_RECIPE)
    [model] = fit(read_recipe(folder / "side.toml", [f"data.root={rooms}", f"output.folder={folder}"]))
    return model


@pytest.fixture(scope="module")
def joined(side, recipe_file, tmp_path_factory):
    settings = [f"model.depth_side_from={side}", "model.second_view=staggered", "cache.variants=3", "augment.boards=1"]
    [model] = fit(read_recipe(recipe_file, [*settings, f"output.folder={tmp_path_factory.mktemp('joined')}"]))
    return model


@pytest.fixture(scope="module")
def uploads(room):
    return [room / name for name in ("rgb.png", "depth_mm.png", "normals.png")]


def test_a_depth_side_learns_to_label_from_depth_alone(side, room, uploads):
    result = panoseg.load(side, device="cpu").segment(*uploads[:2])
    assert np.mean(result.labels == np.asarray(Image.open(room / "labels.png"))) > 0.8


def test_a_trained_depth_side_mends_an_rgb_networks_mistakes_also_with_shared_norms(side, room, uploads):
    model, job = checkpoint.read(side), panoseg.load(side, device="cpu").prepare(*uploads)
    network = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model.config.build())  # as several GPUs train it
    network.load_state_dict(model.state)
    labels = torch.tensor(np.asarray(Image.open(room / "labels.png"))[16::32, 16::32])
    rng = np.random.default_rng(0)
    from_rgb = torch.stack([simulated_logits(labels, 13, rng) for _ in range(8)])
    fused = network.eval()(job.images.expand(8, -1, -1, -1, -1), from_rgb)
    assert (fused.argmax(1) != labels).sum() < 0.8 * (from_rgb.argmax(1) != labels).sum()


def test_depth_and_normals_are_optional_and_each_has_a_say(joined, uploads):
    segmenter = panoseg.load(joined, device="cpu", precision="fp32")
    results = [segmenter.finish(p) for p in segmenter.predict([segmenter.prepare(*uploads[:n]) for n in (1, 2, 3)])]
    assert [result.modalities for result in results] == [("rgb",), ("rgb", "depth"), ("rgb", "depth", "normals")]
    assert not any(result.warnings for result in results)
    assert not np.allclose(results[0].logits, results[1].logits)
    assert not np.allclose(results[1].logits, results[2].logits)


def test_where_depth_is_missing_the_photo_decides_alone(joined, uploads):
    segmenter = panoseg.load(joined, device="cpu", precision="fp32")
    depth = np.array(Image.open(uploads[1]))
    depth[:256] = 0
    alone, both = (segmenter.segment(uploads[0], given, depth_unit="mm").logits for given in (None, depth))
    np.testing.assert_array_equal(alone[:, :28], both[:, :28])
    assert not np.allclose(alone[:, 36:], both[:, 36:])


def test_a_folder_without_depth_is_scored_and_trained_on_from_rgb(joined, recipe_file, rooms, tmp_path):
    data = shutil.copytree(rooms, tmp_path / "data", ignore=shutil.ignore_patterns("depth"))
    segmenter, scores = (
        panoseg.load(joined),
        evaluate(targets_of_model(str(joined), Data(root=data, hold_out=False)), tmp_path),
    )
    right = [
        segmenter.segment(photo).labels == Image.open(data / "labels" / photo.name) for photo in data.glob("rgb/*")
    ]
    assert scores.pooled.pixel_accuracy == pytest.approx(100 * np.mean(right), abs=0.1)

    def train(name, *settings):
        start = [f"data.root={data}", f"model.start_from={joined}", "train.steps=1", f"output.folder={tmp_path / name}"]
        return checkpoint.read(*fit(read_recipe(recipe_file, [*start, *settings])))

    assert train("alone").depth_side is None
    kept, first = train("kept", f"model.depth_side_from={joined}"), checkpoint.read(joined)
    assert kept.config == first.config
    torch.testing.assert_close(kept.depth_side.state, first.depth_side.state, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.size=[128, 256]", r"needs model\.size = \[64, 128\]"),
        ("model.modalities=2", "RGB alone"),
        (f"data.classes={list('abcdefghijklm')}", "other classes"),
    ],
)
def test_a_depth_side_that_does_not_fit_is_refused_before_training(override, message, side, recipe_file, tmp_path):
    with pytest.raises(InputError, match=message):
        fit(read_recipe(recipe_file, [f"model.depth_side_from={side}", override, f"output.folder={tmp_path}"]))


def test_the_simulated_rgb_model_errs_about_as_often_as_it_doubts(room):
    labels = torch.tensor(np.asarray(Image.open(room / "labels.png"))[2::4, 2::4])
    rng = np.random.default_rng(0)
    sureness, guesses = torch.stack([simulated_logits(labels, 13, rng) for _ in range(20)]).exp().max(1)
    accuracy = (guesses == labels).float().mean()
    assert 0.8 < accuracy < 0.98
    assert abs(sureness.mean() - accuracy) < 0.08
