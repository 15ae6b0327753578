import cv2
import numpy as np
import pytest
import torch

from outputs.results import CLASSES, DOOR, TABLE, named, room_depth, room_labels, segmentation
from panoseg.geometry.sphere import rotate, rotation

AREAS = {"ceiling": 35.0, "floor": 28.1, "wall": 55.8, "door": 1.9}


def noisy(depth, random):
    return depth * random.normal(1, 0.01, depth.shape)


def blended_at_edges(depth, random):
    known = depth > 0
    return np.where(known, cv2.blur(depth, (3, 3)) / cv2.blur(known.astype(np.float32), (3, 3)).clip(0.01), 0)


def speckled(depth, random):
    luck = random.random(depth.shape)
    return np.select([luck < 0.1, luck < 0.11], [0, depth * random.uniform(0.3, 4, depth.shape)], depth)


FAULTS = {
    "clean": lambda depth, random: depth,
    "noise of 1%": noisy,
    "steps of 2 cm": lambda depth, random: np.round(depth / 0.02) * 0.02,
    "blended at edges": blended_at_edges,
    "dropouts and outliers": speckled,
    "half the resolution": lambda depth, random: depth[::2, ::2],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_room_measures_right(room, fault):
    depth = FAULTS[fault](room_depth(room), np.random.default_rng(0)).astype(np.float32)
    result = segmentation(room_labels(room), depth=depth)
    areas = {summary.name: summary.area_m2 for summary in result.class_summaries}
    assert {name: areas[name] for name in AREAS} == pytest.approx(AREAS, rel=0.03)
    assert result.ceiling_height_m == pytest.approx(2.8, abs=0.02)
    [door], [ceiling] = named(result, "door"), named(result, "ceiling")
    assert (door.width_m, door.height_m) == pytest.approx((0.9, 2.05), abs=0.04)
    assert door.center_m == pytest.approx((0, -2.96, -0.47), abs=0.03)
    assert door.area_m2 == areas["door"]
    assert ceiling.width_m == pytest.approx(7, abs=0.1)


def test_a_finer_model_measures_the_same(room):
    coarse, fine = (segmentation(room_labels(room).repeat(n, 0).repeat(n, 1), depth=room_depth(room)) for n in (1, 2))
    assert [summary.area_m2 for summary in fine.class_summaries] == [
        summary.area_m2 for summary in coarse.class_summaries
    ]


def test_glass_without_depth_has_no_area_and_no_box(room):
    result = segmentation(room_labels(room), depth=room_depth(room))
    [window] = named(result, "window")
    assert (window.area_m2, window.center_m, window.width_m, window.height_m) == (0, None, None, None)


def test_a_tilted_scan_without_a_pose_is_levelled_by_its_depth(room):
    labels, depth = (
        rotate(torch.from_numpy(image)[None], rotation(30, 12, -8), "nearest")[0].numpy()
        for image in (room_labels(room), room_depth(room))
    )
    result = segmentation(labels, depth=depth)
    door = named(result, "door")[0]
    assert result.ceiling_height_m == pytest.approx(2.8, abs=0.02)
    assert (door.width_m, door.height_m, door.center_m[2]) == pytest.approx((0.9, 2.05, -0.47), abs=0.04)


def test_labels_that_spill_onto_the_far_wall_do_not_stretch_the_box():
    labels, depth = np.full((256, 512), DOOR), np.full((256, 512), 5, np.float32)
    labels[108:148, 236:276], depth[110:146, 238:274] = TABLE, 1
    [table] = named(segmentation(labels, depth=depth), "table")
    assert (table.width_m, table.height_m, table.center_m[1]) == pytest.approx((0.43, 0.43, 0.98), abs=0.02)


def test_labels_that_spill_onto_the_floor_do_not_stretch_the_box(room):
    labels = room_labels(room)
    labels[cv2.dilate((labels == TABLE).view(np.uint8), np.ones((5, 5))) > 0] = TABLE
    [table] = named(segmentation(labels, depth=room_depth(room)), "table")
    assert (table.width_m, table.height_m) == pytest.approx((1.4, 0.75), abs=0.05)


def test_no_ceiling_in_sight_or_among_the_classes_gives_no_height(room):
    labels, depth = room_labels(room)[::4, ::4], room_depth(room)[::4, ::4]
    assert segmentation(labels, depth=depth).ceiling_height_m == pytest.approx(2.8, abs=0.03)
    assert segmentation(labels, depth=depth, classes=[name[::-1] for name in CLASSES]).ceiling_height_m is None
    depth[:64] = 0
    assert segmentation(labels, depth=depth).ceiling_height_m is None
