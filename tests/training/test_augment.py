import numpy as np
import pytest
import torch

from panoseg.catalog import STANFORD2D3DS_CLASSES as CLASSES
from panoseg.errors import InputError
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.rel import rel_image
from panoseg_training.augmentation.drawing import check_drawing
from panoseg_training.augmentation.transforms import augmented, flipped, scaled_crop
from panoseg_training.datasets import Dataset, Entry
from panoseg_training.datasets.dataset import Legend
from panoseg_training.datasets.loading import load_sample
from panoseg_training.recipe import Augment


@pytest.fixture(scope="module")
def sample(room):
    entry = Entry("room", room / "rgb.png", room / "labels.png", room / "depth_mm.png", room / "normals.png")
    return load_sample(entry, Dataset(CLASSES, (), (), "mm", Legend(CLASSES)), (128, 256), modalities=3)


@pytest.mark.parametrize("seed", range(6))
def test_normals_still_belong_to_the_depth(sample, seed):
    settings = Augment(flip=True, roll=True, tilt=25 * (seed % 2), stretch=1 + (seed > 2) / 2)
    moved = augmented(sample, settings, CLASSES, np.random.default_rng(seed))
    known = moved.depth > 0
    cosines = ((moved.normals / 127.5 - 1) * -normals_from_depth(moved.depth)).sum(-1)
    walls = known & (moved.labels == 11)
    assert cosines[walls].median() > 0.995
    assert cosines[known].median() > 0.995
    assert (moved.normals == 128).all(-1).sum() == pytest.approx((sample.normals == 128).all(-1).sum(), rel=0.5)


def test_a_flip_mirrors_loa(sample):
    before, after = rel_image(sample.depth, "flat")[1], rel_image(flipped(sample).depth, "flat")[1].flip(1)
    known = (before != 255) & (after != 255)
    assert (before + after - 180)[known].abs().quantile(0.99) <= 1
    assert (before - after)[known].abs().mean() > 10


def test_permuting_channels_moves_nothing_else(sample):
    moved = augmented(sample, Augment(permute_channels=True), CLASSES, np.random.default_rng(0))
    assert not moved.rgb.equal(sample.rgb)
    assert moved.rgb.sort(-1).values.equal(sample.rgb.sort(-1).values)
    assert moved.normals.equal(sample.normals)


@pytest.mark.parametrize("scale", [0.4, 0.7, 1, 1.75])
def test_crops_keep_labels_over_their_pixels_and_cross_the_seam(scale):
    labels = torch.arange(128, dtype=torch.uint8).expand(64, -1)
    crossed = False
    for seed in range(20):
        rng = np.random.default_rng(seed)
        images, cropped = scaled_crop(labels.float().expand(2, 3, -1, -1), labels, (34, 34), (scale, scale), rng)
        assert images.shape == (2, 3, 34, 34)
        known = cropped != 255
        assert known[:, 0].sum() == min(34, round(64 * scale))
        assert (images[1, 2] - cropped)[known].abs().median() <= 0.5
        assert (int(cropped[0, -1]) - int(cropped[0, 0])) % 128 == pytest.approx(33 / scale, abs=1.5)
        crossed |= bool(cropped[0, -1] < cropped[0, 0])
    assert crossed


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("prop", "drawn_on", "label"), [("boards", "wall", "board"), ("tripods", "floor", "clutter")])
def test_a_prop_is_labelled_where_it_is_drawn(sample, prop, drawn_on, label, seed):
    moved = augmented(sample, Augment(**{prop: 1}), CLASSES, np.random.default_rng(seed))
    relabelled, repainted = moved.labels != sample.labels, (moved.rgb != sample.rgb).any(-1)
    assert (moved.labels[relabelled] == CLASSES.index(label)).any()
    assert (sample.labels[relabelled] == CLASSES.index(drawn_on)).float().mean() > 0.95
    assert repainted[relabelled].float().mean() > 0.99
    near = torch.nn.functional.max_pool2d(relabelled[None].float(), 9, 1, 4)[0] > 0
    assert near[repainted].float().mean() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_hand_has_skins_colour_and_covers_the_nadir_and_needs_the_class_person(sample, seed):
    held = augmented(sample, Augment(hands=1), (*CLASSES, "person"), np.random.default_rng(seed))
    hand = held.labels == len(CLASSES)
    assert hand[-1].all()
    assert not hand[: len(hand) // 2].any()
    red, green, blue = held.rgb[hand].float().mean(0)
    assert red > green > blue
    with pytest.raises(InputError, match=r"hands need .* person"):
        check_drawing(Augment(hands=1), CLASSES, modalities=1)


@pytest.mark.parametrize("seed", range(4))
def test_caps_and_colours_leave_the_labels(sample, seed):
    capped = augmented(sample, Augment(caps=1), CLASSES, np.random.default_rng(seed))
    assert capped.rgb[24:-24].equal(sample.rgb[24:-24])
    assert capped.rgb[[0, -1]].float().std(1).max() < 1
    tinted = augmented(sample, Augment(colour=0.5), CLASSES, np.random.default_rng(seed))
    assert 1 < (tinted.rgb.float() - sample.rgb).abs().mean() < 80
    assert capped.labels.equal(sample.labels)
    assert tinted.labels.equal(sample.labels)
