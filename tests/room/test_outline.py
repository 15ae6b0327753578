from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from outputs.results import segmentation
from panoseg.geometry.sphere import rotate, rotation
from panoseg.room.outline import area, is_simple, join, look
from panoseg.room.tracing import Wall
from panoseg.room.view import YAWS
from room.rooms import BOX, CAMERA, CLASSES, HEIGHT, overlap, panel, photograph, surveyed, walls

SHAPES = {
    "box": BOX,
    "L": [(-2, -2), (4, -2), (4, 1), (1, 1), (1, 4), (-2, 4)],
    "L with a corner out of sight": [(-2, -2), (4, -2), (4, 3), (1, 3), (1, 1), (-2, 1)],
    "T": [(-1, -4), (1, -4), (1, -1), (3.5, -1), (3.5, 2), (-3.5, 2), (-3.5, -1), (-1, -1)],
    "corridor": [(-0.6, -4), (0.8, -4), (0.8, 6), (-0.6, 6)],
    "cut corner": [(-2, -2), (3, -2), (3, 1), (1, 3), (-2, 3)],
    "slanted wall": [(-2, -2), (3, -2), (3, 1.5), (-2, 3.5)],
}


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_room_gets_its_own_corners(shape, with_depth):
    result = surveyed(walls(SHAPES[shape]), heading=23, with_depth=with_depth)
    room, outline = result.room, np.float32(SHAPES[shape])
    assert (room.scale, result.warnings) == ("depth" if with_depth else "camera_height", ())
    assert len(room.outline_m) == len(outline)
    assert overlap(room, outline, heading=23) > 0.95
    assert room.floor_area_m2 == pytest.approx(cv2.contourArea(outline), rel=0.03)
    assert room.perimeter_m == pytest.approx(cv2.arcLength(outline, closed=True), rel=0.02)
    assert (room.camera_height_m, room.height_m) == pytest.approx((CAMERA, HEIGHT), abs=0.03)
    assert room.wall_area_m2 == pytest.approx(room.perimeter_m * room.height_m, abs=0.05)
    assert room.seen < 0.93 if "out of sight" in shape else room.seen > 0.93


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.7, 4), min_size=4, max_size=4), st.floats(0, 360), st.floats(2.2, 4))
def test_any_box_at_any_heading(reaches, heading, height):
    left, right, back, front = reaches
    outline = [(-left, -back), (right, -back), (right, front), (-left, front)]
    room = surveyed([(*wall[:4], height) for wall in walls(outline)], heading, height=height).room
    assert overlap(room, outline, heading) > 0.94
    assert room.height_m == pytest.approx(height, rel=0.02)


def test_the_outline_runs_behind_furniture_and_pillars():
    things = [panel("sofa", (-2, 3), (3, 3), top=0.9), panel("sofa", (2.2, -3), (2.2, 3), top=2)]
    room = surveyed([*walls(BOX), *things, panel("column", (-0.5, -1), (-0.1, -1))]).room
    assert len(room.outline_m) == 4
    assert overlap(room, BOX) > 0.96


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize("corner", [(0.6, 1.4), (2.55, 3.55), (-2, 0.8)], ids=["free", "in a corner", "on a wall"])
def test_a_pillar_that_is_labelled_as_wall_is_not_part_of_the_outline(corner, with_depth):
    pillar = [(corner[0] + x, corner[1] + y) for x, y in ((0, 0), (0.45, 0), (0.45, 0.45), (0, 0.45))]
    room = surveyed(walls(BOX) + walls(pillar), with_depth=with_depth).room
    assert len(room.outline_m) == 4
    assert overlap(room, BOX) > 0.96


def test_a_lower_ceiling_along_one_wall_does_not_move_it():
    labels, _ = photograph(walls(BOX))
    lower, _ = photograph(walls(BOX), height=2.5)
    labels[:, 215:300] = lower[:, 215:300]
    assert overlap(segmentation(labels, classes=CLASSES, camera_height=CAMERA).room, BOX) > 0.96


def test_the_camera_height_changes_the_scale_and_nothing_else():
    small, large = (surveyed(walls(SHAPES["L"]), 10, camera_height=height).room for height in (1, 2))
    assert np.array(large.outline_m) == pytest.approx(2 * np.array(small.outline_m), abs=0.002)


def test_a_tilted_scan_is_levelled_by_its_depth():
    labels, depth = (
        rotate(torch.from_numpy(image)[None], rotation(0, 6, -4), "nearest")[0].numpy()
        for image in photograph(walls(BOX))
    )
    assert overlap(segmentation(labels, classes=CLASSES, depth=depth, pose=(0, 0)).room, BOX) > 0.96


@pytest.mark.parametrize("seed", range(40))
def test_any_walls_join_into_a_polygon_round_the_camera_that_does_not_cross_itself(seed):
    random = np.random.default_rng(seed)
    cuts = np.unique(np.r_[np.arange(32, 256, 32), random.integers(1, 256, 8)])
    pieces = []
    for columns in np.split(np.arange(len(YAWS)), cuts):
        normal = np.pi / 2 * np.round(YAWS[columns].mean() / (np.pi / 2))
        pieces.append(Wall(normal, random.uniform(0.5, 5), columns, slanted=False))
    corners = join(pieces)
    assert is_simple(corners)
    assert area(corners) > 0
    assert np.isfinite(look(corners, YAWS).distance).all()


def test_crossing_sides_are_noticed():
    assert not is_simple(np.array([0, 1 + 1j, 1, 1j]))


@pytest.mark.parametrize("with_depth", [False, True])
def test_y_points_at_the_centre_of_a_photo_that_is_cropped_off_centre(with_depth):
    result = surveyed(walls(BOX), with_depth=with_depth)
    placement = replace(result.panorama.placement, crop=(0.08, 0, 1, 1))
    cropped = replace(result, panorama=replace(result.panorama, placement=placement))
    assert overlap(cropped.room, BOX, heading=0.04 * 360) > 0.96


@pytest.mark.parametrize("pose", [(2, 0), (-1, 1.5)])
def test_a_slight_tilt_is_found_from_the_photos_lines_unless_a_pose_is_given(pose):
    sofas = [panel("sofa", (-2, -1.3), (4, -1.3), top=0.8), panel("sofa", (-1.3, -2), (-1.3, 4), top=0.8)]
    level, _ = photograph(walls(SHAPES["L"]) + sofas, size=(512, 1024))
    labels = rotate(torch.from_numpy(level)[None], rotation(0, *pose), "nearest")[0].numpy()
    photo = np.dstack([rotate(torch.from_numpy(20 * level)[None], rotation(0, *pose))[0].numpy()] * 3)
    found, told = (
        segmentation(labels, classes=CLASSES, photo=photo, camera_height=CAMERA, pose=given).room
        for given in (None, (0, 0))
    )
    assert overlap(found, SHAPES["L"]) > 0.95 > 0.9 > overlap(told, SHAPES["L"])
