import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import panoseg
from panoseg import checkpoint
from panoseg.backends.runtime import Runtime
from panoseg.errors import InputError
from panoseg_training.datasets import open_dataset
from panoseg_training.evaluation.metrics import confusion
from panoseg_training.loop.batches.cached import CachedBatches
from panoseg_training.loop.starting_point import load_start, model_config
from panoseg_training.recipe import read_recipe
from panoseg_training.trainer import Trainer, fit

REL_RECIPE = """
[model]
architecture = "rel-sf4pass"
size = [96, 192]
backbone = "resnet-18"
widths = [8, 8, 16, 16]
depths = [1, 1, 1, 1]
decoder_width = 8
hard_epoch = 2
[augment]
flip = true
tilt = 5
scale = [0.5, 1.75]
crops = 2
[loss]
focal_gamma = 2
[train]
epochs = 2
device = "cpu"
"""


def train(recipe_file, out, *overrides):
    return fit(read_recipe(recipe_file, [f"output.folder={out}", *overrides]))


def same_weights(first, second):
    first, second = checkpoint.read(first).state, checkpoint.read(second).state
    return all(torch.equal(first[name], second[name]) for name in first)


def test_a_head_learns_and_scores_as_it_does_when_served(recipe_file, rooms, tmp_path):
    settings = (
        "train.steps=40",
        "train.ema=0.8",
        "loss.jaccard=0.5",
        "loss.full_size=false",
        "loss.class_weight_power=0.4",
    )
    [model] = train(
        recipe_file, tmp_path, *settings, "output.dtype=float16", "output.licence=MIT", "train.validate_every=20"
    )

    validation = json.loads((tmp_path / "validation.json").read_text())
    assert validation["pixel_accuracy"] > 75
    stored = checkpoint.read(model)
    assert stored.licence == "MIT"
    assert {tensor.dtype for tensor in stored.state.values()} == {torch.float16}
    log = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("validation/miou")] == [20, 40]

    [entry] = open_dataset(read_recipe(recipe_file).data).held_out
    served = panoseg.load(model, device="cpu", precision="fp32").segment(entry.rgb).grid_labels
    with Image.open(entry.labels) as truth:
        matrix = confusion(np.asarray(truth), served, 13)
    assert np.abs(matrix - validation["confusion"]).sum() < 0.002 * matrix.sum()  # the cache is bfloat16


def test_folds_share_the_cache_and_a_finished_run_is_left_alone(recipe_file, tmp_path):
    settings = ("data.folds=2", "train.steps=1", "augment.flip=true", f"cache.folder={tmp_path / 'cache'}")
    models = train(recipe_file, tmp_path / "run", *settings)
    assert [model.parent.name for model in models] == ["fold1", "fold2"]
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.safetensors")}
    assert len(files) == 2 + 5 * 2

    train(recipe_file, tmp_path / "run", *settings, "train.save_every=7")
    train(recipe_file, tmp_path / "other", *settings, "train.seed=1", "data.hold_out=false", "evaluate.refine=false")
    assert files.items() <= {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.safetensors")}.items()
    assert len(list((tmp_path / "cache").rglob("*.safetensors"))) == 5 * 2
    assert not (tmp_path / "other" / "validation.json").exists()


def test_a_run_is_never_overwritten_by_another(recipe_file, rooms, tmp_path):
    data = shutil.copytree(rooms, tmp_path / "data")
    settings = (f"data.root={data}", "train.steps=1")
    train(recipe_file, tmp_path / "run", *settings)
    with pytest.raises(InputError, match=r"optimizer\.rate was 0\.01"):
        train(recipe_file, tmp_path / "run", *settings, "optimizer.rate=0.1")
    shutil.copy(data / "labels" / "room0.png", data / "labels" / "room1.png")
    with pytest.raises(InputError, match="the data have changed"):
        train(recipe_file, tmp_path / "run", *settings)


def test_cached_examples_are_the_encoding_of_what_their_labels_show(recipe_file, tmp_path):
    """Whatever the variant, and whether or not its views were swapped."""
    recipe = read_recipe(recipe_file, ["augment.flip=true", "train.batch=8"])
    dataset = open_dataset(recipe.data)
    config = model_config(recipe.model, dataset)
    encoder = config.frozen.encoder.load()
    examples = CachedBatches(recipe, dataset, config, Runtime.choose("cpu", "fp32"))
    examples.prepare()

    def forms(path):
        with Image.open(path) as image:
            pixels = torch.tensor(np.asarray(image))
        return [form.roll(shift, 1) for form in (pixels, pixels.flip(1)) for shift in (0, 64)]

    known = [
        pair for entry in dataset.train for pair in enumerate(zip(forms(entry.rgb), forms(entry.labels), strict=True))
    ]
    seen = set()
    for taps, labels in zip(*examples[0][1:], strict=True):
        [(form, rgb)] = [(form, rgb) for form, (rgb, truth) in known if torch.equal(truth, labels)]
        expected = config.frozen.encode(encoder, rgb.permute(2, 0, 1).float()[None, None])[0]
        torch.testing.assert_close(taps.float(), expected, rtol=0.01, atol=0.01)
        seen.add(form)
    assert len(seen) >= 3


@pytest.mark.parametrize("family", ["panosamic", "rel-sf4pass"])
def test_an_interrupted_run_ends_on_the_same_weights(family, recipe_file, rooms, tmp_path, monkeypatch):
    settings = ["train.save_every=2", "train.ema=0.5", f"data.root={rooms}"]
    if family == "panosamic":
        settings += ["optimizer.name=ranger21", "model.dropout=0.2", "loss.cross_entropy=[1, 0]", "loss.jaccard=[0, 1]"]
    else:
        (recipe_file := tmp_path / "rel.toml").write_text(REL_RECIPE)
    [whole] = train(recipe_file, tmp_path / "whole", *settings)

    step = Trainer._step

    def interrupted(self, number, *batch):
        if number == 3:
            raise KeyboardInterrupt
        return step(self, number, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train(recipe_file, tmp_path / "parts", *settings)
    assert torch.load(tmp_path / "parts" / "state.pt")["done"] == 2
    [resumed] = train(recipe_file, tmp_path / "parts", *settings)
    assert same_weights(whole, resumed)

    served = panoseg.load(resumed, device="cpu").segment(rooms / "rgb/room0.png", rooms / "depth/room0.png")
    assert served.labels.shape == (64, 128)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_float32(precision, recipe_file, tmp_path):
    def losses(name):
        train(recipe_file, tmp_path / name, f"train.precision={name}", "train.steps=2", "data.hold_out=false")
        return [e.value for e in EventAccumulator(str(tmp_path / name / "tensorboard")).Reload().Scalars("train/loss")]

    exact, mixed = losses("fp32"), losses(precision)
    assert mixed != exact
    assert mixed == pytest.approx(exact, rel=0.1)


def test_without_a_cache_every_modality_is_augmented_and_the_depth_threshold_is_measured(recipe_file, rooms, tmp_path):
    settings = ("cache.variants=0", "model.modalities=3", "augment.roll=true", "augment.tilt=10", "train.steps=1")
    [model] = train(recipe_file, tmp_path, *settings)
    with Image.open(rooms / "depth" / "room0.png") as image:
        depth = np.asarray(image) / 1000
    assert checkpoint.read(model).config.depth_threshold_m == pytest.approx(
        np.percentile(depth[depth > 0], 99.5), abs=0.06
    )


def test_starting_from_a_head_with_other_classes_keeps_what_it_can(tiny_checkpoint, recipe_file):
    start = checkpoint.read(tiny_checkpoint)
    classes = ("wall", "pipe", *start.classes[:11])  # as many as before, so no shape tells that they differ
    recipe = read_recipe(recipe_file, [f"model.start_from={tiny_checkpoint}", f"data.classes={json.dumps(classes)}"])
    config = model_config(recipe.model, open_dataset(recipe.data), start)
    head = config.build()
    load_start(head, config, classes, start)

    new, old = head.state_dict(), start.state
    assert torch.equal(new["mix.weight"], old["mix.weight"])
    rows = "classifier.weight"
    assert torch.equal(new[rows][[0, 2]], old[rows][[start.classes.index("wall"), 0]])
    assert not (new[rows][1] == old[rows]).all(1).any()
    assert not torch.equal(new["blend.weigh.0.conv.weight"], old["blend.weigh.0.conv.weight"])


def test_a_head_that_is_trained_on_keeps_its_licence(tiny_checkpoint, recipe_file, tmp_path):
    [model] = train(
        recipe_file, tmp_path, f"model.start_from={tiny_checkpoint}", "optimizer.rate=1e-9", "train.steps=1"
    )
    tuned, start = checkpoint.read(model), checkpoint.read(tiny_checkpoint)
    torch.testing.assert_close(tuned.state, start.state)
    assert tuned.licence == "Apache-2.0 (inherited)"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.encodr=dinov2-base", r"model\.encodr: is not a known key"),
        ("model.views=3", r"model\.views = 3"),
        ("augment.scale=[0.5, 2]", "for rel-sf4pass"),
        ("model.architecture=unet", "must be one of panosamic"),
        ("model.encoder=dino", "encoder must be one of"),
        ("optimizer.rate=1e30", "the loss is nan"),
    ],
)
def test_wrong_settings_are_named(override, message, recipe_file, tmp_path):
    with pytest.raises(InputError, match=message):
        train(recipe_file, tmp_path, override)
    assert not (tmp_path / "model.safetensors").exists()
