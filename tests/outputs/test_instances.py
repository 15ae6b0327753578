import math

import cv2
import numpy as np
import pytest
import torch

from outputs.results import CEILING, CHAIR, DOOR, TABLE, WALL, box, named, room_labels, segmentation, smooth_logits
from panoseg.geometry.sphere import rays, rotate, rotation, solid_angles
from panoseg.inputs import Placement


def refined(objects, masks):
    labels = np.full((512, 1024), WALL)
    for label, mask in objects:
        labels[mask] = label
    return segmentation(labels, proposals=np.stack(sorted(masks, key=np.sum, reverse=True)))


def filled(instance, size):
    """The outline, drawn on a flat image by the even-odd rule."""
    height, width = size
    rings = [(np.array(ring) * (1 / 360, -1 / 180) + 0.5) * (width, height) - 0.5 for ring in instance.polygons]
    return (
        cv2.fillPoly(np.zeros(size, np.uint8), [np.rint(16 * ring).astype(np.int32) for ring in rings], 1, shift=4) > 0
    )


def test_the_door_across_the_seam_is_one_instance(room):
    labels = room_labels(room)
    [door] = named(segmentation(labels), "door")
    np.testing.assert_array_equal(door.mask, labels == DOOR)
    assert (door.yaw, door.pitch) == pytest.approx((180, -8), abs=0.5)
    assert door.yaw_range == pytest.approx((171.2, -171.2), abs=0.1)
    assert door.pitch_range == pytest.approx((-26.7, 10.5), abs=0.4)
    assert door.score == pytest.approx(math.exp(4) / (math.exp(4) + 12), abs=1e-4)
    assert sorted(max(abs(yaw) for yaw, _ in ring) for ring in door.polygons) == [180, 180]


def test_surfaces_round_the_camera_have_sensible_centres(room):
    result = segmentation(room_labels(room))
    [ceiling], wall = named(result, "ceiling"), named(result, "wall")[0]
    assert ceiling.pitch > 80
    assert ceiling.yaw_range == (-180, 180)
    assert abs(wall.pitch) < 10


def test_coverage_is_by_solid_angle():
    labels = np.full((96, 192), WALL)
    labels[:32] = CEILING
    ceiling, wall = segmentation(labels).class_summaries
    assert (ceiling.pixels, ceiling.coverage, wall.coverage) == (32 * 192, 0.25, 0.75)
    assert ceiling.area_m2 is None


def test_a_partial_panorama_covers_part_of_the_sphere_and_keeps_its_pitch():
    result = segmentation(np.full((64, 128), WALL), placement=Placement((100, 200), (0.75, 0, 1.25, 0.5)))
    [wall] = result.instances
    assert result.class_summaries[0].coverage == 0.25
    assert (wall.yaw, wall.yaw_range, wall.pitch_range) == (0, (-90, 90), (0, 90))


@pytest.mark.parametrize("seed", range(8))
def test_instances_agree_with_the_labels_and_do_not_overlap(seed):
    random = np.random.default_rng(seed)
    height = int(random.integers(1, 400))
    placement = Placement((height, 2 * height + seed % 2), pitch=seed % 3 * 20)
    corners = zip(random.integers(0, 400, 12), random.integers(-100, 900, 12), random.integers(5, 120, 12), strict=True)
    masks = np.stack(sorted((box(y, y + n, x, x + n) for y, x, n in corners), key=np.sum, reverse=True))
    logits = smooth_logits(rays((64, 128)), seed) + random.normal(size=(13, 64, 128)).astype(np.float32) / 20
    result = segmentation(logits=logits, placement=placement, proposals=masks if seed < 5 else None)

    cover = np.zeros(placement.size, int)
    weights = solid_angles(placement.size).numpy()
    for instance in result.instances:
        mask = instance.mask
        cover += mask
        assert (result.labels[mask] == instance.class_id).all()
        assert instance.pixels == mask.sum() > 0
        assert instance.bbox == cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
        assert instance.solid_angle == pytest.approx((mask * weights).sum(), rel=1e-4, abs=1e-6)
        assert instance.polygons
        assert all(len(ring) >= 3 for ring in instance.polygons)
    assert cover.max() == 1
    assert cover.mean() > 0.98
    assert {summary.id: summary.pixels for summary in result.class_summaries} == dict(
        zip(*np.unique(result.labels, return_counts=True), strict=True)
    )


@pytest.mark.parametrize("size", [(512, 1024), (2100, 4200)])
def test_outlines_draw_their_masks_across_the_seam_round_the_poles_and_round_holes(room, size):
    for instance in segmentation(room_labels(room), placement=size).instances:
        drawn, mask = filled(instance, size), instance.mask
        assert np.sum(drawn & mask) / np.sum(drawn | mask) > (0.97 if instance.solid_angle > 0.5 else 0.85)
        signed_area = 0
        for ring in map(np.array, instance.polygons):
            following = np.roll(ring, -1, axis=0)
            assert np.abs(following - ring).max() <= 4.02
            assert (np.abs(ring) <= (180, 90)).all()
            signed_area += np.sum(ring[:, 0] * following[:, 1] - ring[:, 1] * following[:, 0]) / 2
        assert signed_area == pytest.approx(mask.mean() * 360 * 180, rel=0.05)


def test_angles_are_those_of_the_tilted_input():
    stored = np.where(box(206, 306, 718, 818), DOOR, WALL).astype(np.uint8)
    level = rotate(torch.from_numpy(stored)[None], rotation(pitch=15, roll=25).T, "nearest")[0].numpy()
    [door] = named(segmentation(level, placement=Placement((512, 1024), pitch=15, roll=25)), "door")
    assert (door.yaw, door.pitch) == pytest.approx((90, 0), abs=0.2)


def test_two_chairs_that_touch_are_two_and_share_the_overshoot():
    left, right = box(300, 400, 100, 200), box(300, 400, 200, 290)
    chairs = named(refined([(CHAIR, box(296, 404, 96, 294))], [left, right]), "chair")
    assert [chair.bbox for chair in chairs] == [(96, 296, 104, 108), (200, 296, 94, 108)]


def test_a_chair_without_a_mask_is_not_taken_for_its_neighbours_overshoot():
    assert len(named(refined([(CHAIR, box(300, 400, 100, 290))], [box(300, 400, 100, 200)]), "chair")) == 2


def test_the_parts_of_a_whole_are_one_instance():
    whole, back, seat = box(300, 400, 100, 200), box(296, 350, 100, 200), box(350, 400, 100, 200)
    [chair] = named(refined([(CHAIR, whole)], [whole, back, seat]), "chair")
    np.testing.assert_array_equal(chair.mask, whole | back)


@pytest.mark.parametrize("seen", ["halves and whole", "halves", "one half"])
def test_masks_cut_at_the_seam_make_one_instance(seen):
    whole, halves = box(200, 350, -30, 34), [box(200, 350, -30, 0), box(201, 352, 0, 34)]
    masks = {"halves and whole": [whole, *halves], "halves": halves, "one half": halves[:1]}[seen]
    [door] = named(refined([(DOOR, whole)], masks), "door")
    assert door.yaw_range[0] > 0 > door.yaw_range[1]


def test_a_mask_of_a_group_or_a_wall_does_not_swallow_what_is_in_it():
    chairs, table = [box(300, 400, 100, 200), box(300, 400, 200, 300)], box(300, 400, 300, 420)
    result = refined(
        [(CHAIR, chairs[0] | chairs[1]), (TABLE, table)],
        [box(0, 512, 0, 1024), box(300, 400, 100, 420), table, *chairs],
    )
    assert sorted(instance.label for instance in result.instances) == ["chair", "chair", "table", "wall"]


def test_no_proposals_leave_the_connected_regions(room):
    result = segmentation(room_labels(room), proposals=np.zeros((0, 512, 1024), bool))
    assert result.instances == segmentation(room_labels(room)).instances


def test_255_classes_and_more_instances_than_that():
    labels = (np.arange(32 * 16).reshape(16, 32) % 255).repeat(4, 0).repeat(4, 1)
    result = segmentation(labels, classes=[f"class {index}" for index in range(255)], placement=(128, 256))
    assert len(result.instances) == 512
    assert len({summary.color for summary in result.class_summaries}) == 255
