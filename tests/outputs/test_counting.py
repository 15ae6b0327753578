from dataclasses import replace

import cv2
import numpy as np
import pytest

from outputs.results import box, named, segmentation
from panoseg.outputs.regions import connected_regions

CLASSES = ("wall", "door", "person", "clutter", "chair", "table", "sofa", "picture")


def scene(*objects, depth=None):
    """A wall with (class, box) drawn on it in order."""
    labels = np.zeros((512, 1024), int)
    for name, edges in objects:
        labels[box(*edges)] = CLASSES.index(name)
    result = segmentation(labels, classes=CLASSES)
    return replace(result, panorama=replace(result.panorama, depth=depth))


def depth_of(*objects):
    depth = np.full((512, 1024), 5, np.float32)
    for metres, edges in objects:
        depth[box(*edges)] = metres
    return depth


@pytest.mark.parametrize("seed", range(5))
def test_regions_are_opencvs_and_meet_at_the_seam(seed):
    labels = np.random.default_rng(seed).choice([0, 1, 2, 3, 255], (20, 40)).astype(np.uint8)
    labels[:, 0] = 255
    regions = np.roll(connected_regions(np.roll(labels, 17, axis=1)), -17, axis=1)
    assert not regions[labels == 255].any()
    total = 0
    for label in range(4):
        count, expected = cv2.connectedComponents((labels == label).view(np.uint8))
        assert len(set(zip(expected[labels == label], regions[labels == label], strict=True))) == count - 1
        total += count - 1
    assert len(np.unique(regions)) == total + 1


def test_specks_and_slivers_keep_their_labels_but_are_not_objects():
    result = scene(("door", (150, 350, 100, 102)), ("door", (250, 254, 300, 304)), ("door", (200, 300, 500, 540)))
    assert [door.bbox for door in named(result, "door")] == [(500, 200, 40, 100)]
    assert result.mask("door").sum() == 400 + 16 + 4000


@pytest.mark.parametrize("left", [200, -30])
@pytest.mark.parametrize(
    ("hider", "edges"), [("person", (190, 340, 8, 52)), ("clutter", (190, 340, 20, 45)), ("clutter", (260, 266, 0, 60))]
)
def test_a_door_that_is_split_by_a_person_or_a_bar_stays_one(left, hider, edges):
    top, bottom, start, end = edges
    result = scene(("door", (200, 320, left, left + 60)), (hider, (top, bottom, left + start, left + end)))
    [door] = named(result, "door")
    np.testing.assert_array_equal(door.mask, result.mask("door"))


def test_two_doors_stay_two_if_wall_shows_between_them():
    doors = ("door", (180, 320, 200, 260)), ("door", (180, 320, 290, 350))
    assert len(named(scene(*doors, ("person", (235, 340, 255, 295))), "door")) == 2
    assert len(named(scene(("picture", (200, 250, 100, 150)), ("picture", (200, 250, 152, 200))), "picture")) == 2


def test_chairs_on_both_sides_of_a_table_stay_two_and_a_leg_joins_its_chair():
    chairs = ("chair", (280, 370, 200, 240)), ("chair", (280, 340, 260, 300))
    table = ("table", (280, 350, 240, 260)), ("table", (340, 350, 260, 300))
    result = scene(*chairs, *table, ("chair", (350, 375, 270, 280)))
    assert [chair.bbox for chair in named(result, "chair")] == [(200, 280, 40, 90), (260, 280, 40, 95)]


@pytest.mark.parametrize(("second", "count"), [(3, 2), (2.1, 1)])
def test_depth_separates_sofas_that_touch(second, count):
    depth = depth_of((2, (280, 350, -40, 60)), (second, (280, 350, 60, 130)), (0, (280, 350, 60, 64)))
    depth *= np.random.default_rng(0).normal(1, 0.01, depth.shape)
    sofas = named(scene(("sofa", (276, 354, -44, 134)), depth=depth), "sofa")
    assert len(sofas) == count
    assert sum(sofa.pixels for sofa in sofas) == 78 * 178


def test_a_models_scores_are_calibrated_by_class_and_doubtful_parts_are_left_out():
    logits = np.zeros((3, 64, 128), np.float32)
    logits[0] = 3
    for label, left, probability in (1, 10, 0.6), (2, 40, 0.6), (2, 80, 0.9):
        logits[:, 20:40, left : left + 20] = np.log((1 - probability) / 2)
        logits[label, 20:40, left : left + 20] = np.log(probability)
    own = segmentation(logits=logits, classes=("wall", "door", "lamp"))
    assert sorted(instance.score for instance in own.instances[1:]) == pytest.approx([0.6, 0.6, 0.9], abs=1e-3)
    bundled = replace(own, score_offsets={"door": 0.8, "lamp": -1.1})
    [door], [lamp] = named(bundled, "door"), named(bundled, "lamp")
    assert (door.score, lamp.score) == pytest.approx((0.77, 0.75), abs=0.01)
    np.testing.assert_array_equal(bundled.labels, own.labels)


def test_background_that_the_labels_spill_onto_is_not_a_second_object():
    result = scene(("table", (280, 380, 100, 200)), depth=depth_of((2, (280, 320, 100, 200))))
    assert len(named(result, "table")) == 1
