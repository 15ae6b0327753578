"""Several data sets in one run: further class lists, ordinary photos, pasting, and folded classes."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import panoseg
from panoseg import checkpoint
from panoseg.backends.runtime import Runtime
from panoseg.catalog import STANFORD2D3DS_CLASSES as CLASSES
from panoseg.errors import InputError
from panoseg.networks import ShapeSideConfig
from panoseg_training.augmentation.pasting import FromPhoto, with_cutout
from panoseg_training.datasets import open_dataset
from panoseg_training.datasets.loading import Sample
from panoseg_training.loop.batches.cached import CachedBatches
from panoseg_training.loop.starting_point import model_config
from panoseg_training.recipe import read_recipe
from panoseg_training.trainer import fit

RED, CHAIR = (220, 20, 20), CLASSES.index("chair")


@pytest.fixture(scope="module")
def with_photos(recipe_file, tmp_path_factory):
    """Reads the tiny recipe with a folder of photos, each of a red seat on noise. The rooms have no chair."""
    root = tmp_path_factory.mktemp("photos")
    (root / "classes.txt").write_text("rest\nseat")
    for part in ("rgb", "labels"):
        (root / part).mkdir()
    for seed in range(3):
        labels = np.zeros((60, 90), np.uint8)
        labels[5:55, 10 + 15 * seed : 40 + 15 * seed] = 1
        rgb = np.where(labels[..., None], RED, np.random.default_rng(seed).integers(0, 90, (60, 90, 3)))
        Image.fromarray(rgb.astype(np.uint8)).save(root / "rgb" / f"{seed}.png")
        Image.fromarray(labels).save(root / "labels" / f"{seed}.png")
    more = [f"root={root}", "pictures=photos", "share=0.5", 'mapping={seat = "chair", rest = "not chair"}']
    settings = ["cache.strips=8", "model.second_view=staggered", *(f"more_data.seats.{one}" for one in more)]
    return lambda *overrides: read_recipe(recipe_file, [*settings, *overrides])


def test_a_class_that_only_photos_show_is_learnt_and_found_in_a_panorama(with_photos, rooms, tmp_path):
    settings = ["augment.paste={chair = 1.0}", "train.steps=40", f"output.folder={tmp_path}"]
    [model] = fit(with_photos(*settings))
    photo = np.array(Image.open(rooms / "rgb" / "room0.png"))
    segmenter = panoseg.load(model, device="cpu")
    assert np.mean(segmenter.segment(photo, pose=(0, 0)).labels == CHAIR) < 0.02
    photo[20:52, 48:72] = RED
    assert np.mean(segmenter.segment(photo, pose=(0, 0)).labels[24:48, 52:68] == CHAIR) > 0.7


def test_each_set_gets_its_share_of_the_strips(with_photos):
    recipe = with_photos("more_data.seats.share=0.25")
    dataset = open_dataset(recipe.data, recipe.more_data)
    assert dataset.groups[0].members == tuple(label for label in range(13) if label != CHAIR)
    batches = CachedBatches(recipe, dataset, model_config(recipe.model, dataset), Runtime.choose("cpu", "fp32"))
    batches.prepare()
    labels = torch.cat([batches[step].labels for step in range(20)])
    assert ((labels == CHAIR) | (labels == 13)).float().mean() == pytest.approx(0.25, abs=0.07)


def test_augment_has_an_effect_even_if_the_cache_was_to_hold_only_the_two_views(with_photos):
    recipe = with_photos("augment.colour=1.0")
    dataset = open_dataset(recipe.data)
    batches = CachedBatches(recipe, dataset, model_config(recipe.model, dataset), Runtime.choose("cpu", "fp32"))
    batches.prepare()
    assert len({variant.features for variant in batches.variants[dataset.train[0]]}) == 4


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ('more_data.seats.mapping.seat="stool"', "no class 'stool'"),
        ('more_data.seats.mapping.sofa="chair"', "'sofa' is not one of that data set's"),
        ("cache.strips=1", "needs cache.variants and cache.strips"),
        ("model.second_view=rolled", "ordinary photos needs"),
        ("augment.paste={beam = 0.5}", "shows enough of 'beam'"),
    ],
)
def test_what_cannot_work_is_named(with_photos, override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fit(with_photos(override, f"output.folder={tmp_path}"))


@pytest.mark.parametrize("key", ["Site", "sites", "site ", "SPLIT", "spilt"])
def test_a_near_miss_in_a_manifest_is_named_and_other_keys_are_allowed(key, recipe_file, rooms, tmp_path):
    data = read_recipe(recipe_file, [f"data.root={shutil.copytree(rooms, tmp_path / 'data')}"]).data

    def opened(**more):
        (data.root / "manifest.json").write_text(json.dumps([{"name": f"room{i}", **more} for i in range(5)]))
        return open_dataset(data)

    assert len(opened(size=3, title="hall", source="scan").train) == 4
    with pytest.raises(InputError, match=repr(key)):
        opened(**{key: "val"})


@pytest.mark.parametrize("seed", range(8))
def test_a_pasted_cutout_is_labelled_where_it_shows(seed):
    room = Sample(torch.full((128, 256, 3), 125, dtype=torch.uint8), torch.zeros(128, 256, dtype=torch.uint8))
    cutout = FromPhoto(np.full((80, 40, 4), (*RED, 255), np.uint8), whole=seed % 2 == 0)
    pasted = with_cutout(room, [cutout], 7, np.random.default_rng(seed))
    red = pasted.rgb[..., 1] < 72
    assert red.any()
    assert (red & (pasted.labels == 7)).sum() > 0.8 * (red | (pasted.labels == 7)).sum()


def test_training_on_from_a_folded_model_keeps_its_answers_and_its_depth_side(
    tiny_checkpoint, recipe_file, room, tmp_path
):
    fine = checkpoint.read(tiny_checkpoint)
    counts_as = {name: "wall" if name in ("door", "board") else name for name in fine.classes}
    side = ShapeSideConfig(13, (16, 32), width=4)
    state = side.build().state_dict() | {"evidence.weight": torch.randn(13, 4), "learnt": torch.ones(13)}
    folded = replace(fine, classes=tuple(dict.fromkeys(counts_as.values())), counts_as=counts_as)
    checkpoint.write(
        replace(folded, depth_side=checkpoint.Checkpoint(side, fine.classes, state)), start := tmp_path / "s"
    )

    classes = json.dumps([*folded.classes, "pipe", "door"])
    settings = [f"model.start_from={start}", f"model.depth_side_from={start}", f"data.classes={classes}"]
    [model] = fit(read_recipe(recipe_file, [*settings, "optimizer.rate=1e-9", f"output.folder={tmp_path / 'run'}"]))
    found = checkpoint.read(model)
    assert found.counts_as == counts_as | {"door": "door", "pipe": "pipe"}
    assert torch.equal(
        found.depth_side.state["evidence.weight"], torch.cat([state["evidence.weight"], torch.zeros(1, 4)])
    )

    apart, together = (panoseg.load(path).segment(room / "rgb.png").logits for path in (tiny_checkpoint, start))
    members = [fine.classes.index(name) for name in ("wall", "door", "board")]
    assert np.abs(np.exp(apart[members]).sum(0) - np.exp(together[folded.classes.index("wall")])).mean() < 0.005


def test_a_photos_further_variant_is_its_mirror_image(with_photos):
    recipe = with_photos("more_data.seats.variants=2", "augment.flip=true")
    dataset = open_dataset(recipe.data, recipe.more_data)
    batches = CachedBatches(recipe, dataset, model_config(recipe.model, dataset), Runtime.choose("cpu", "fp32"))
    batches.prepare()
    plain, mirrored = batches.variants[next(entry for entry in dataset.train if not entry.is_panorama)]
    assert plain.features != mirrored.features
    assert mirrored.labels.equal(plain.labels.flip(1))
