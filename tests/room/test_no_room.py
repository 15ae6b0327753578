"""Metres are never invented."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from outputs.results import segmentation
from panoseg.room import survey_room
from panoseg.room.outline import is_simple
from room.rooms import BOX, CAMERA, CLASSES, panel, photograph, surveyed, walls


def reason(result):
    room, [warning] = survey_room(result)
    assert room is None
    return warning


def showing(part):
    result, seen = surveyed(walls(BOX)), np.zeros((256, 512), bool)
    seen[part] = True
    return replace(result, panorama=replace(result.panorama, seen=seen))


def test_without_a_scale_there_is_no_room_and_nothing_to_remark():
    assert survey_room(surveyed(walls(BOX), camera_height=None)) == (None, ())


def test_a_partial_photo():
    assert "all the way round" in reason(showing(np.s_[:, 100:400]))
    assert "no ceiling" in reason(showing(np.s_[110:]))
    assert "meet both the floor and the ceiling" in reason(showing(np.s_[:140]))
    assert showing(np.s_[40:216]).room.floor_area_m2 == pytest.approx(35, rel=0.03)


def test_a_hall_whose_far_wall_is_at_the_horizon():
    assert "horizon" in reason(surveyed(walls([(-30, -3), (30, -3), (30, 80), (-30, 80)])))


def test_a_model_without_the_classes():
    labels, _ = photograph(walls(BOX))
    assert "lacks" in reason(segmentation(labels, classes=("ground", *CLASSES[1:]), camera_height=CAMERA))


def test_depth_with_no_floor_needs_the_camera_height():
    labels, depth = photograph(walls(BOX))
    depth[labels == CLASSES.index("floor")] = 0
    assert "give camera_height" in reason(segmentation(labels, classes=CLASSES, depth=depth))
    room = segmentation(labels, classes=CLASSES, depth=depth, camera_height=CAMERA).room
    assert (room.scale, room.floor_area_m2) == ("camera_height", pytest.approx(35, rel=0.03))


def test_furniture_along_every_wall_leaves_a_doubt():
    inner = [(0.85 * x, 0.85 * y) for x, y in BOX]
    result = surveyed(walls(BOX) + [("sofa", *wall[1:4], 0.5) for wall in walls(inner)])
    [warning] = result.warnings
    assert "may be off by" in warning
    assert result.room.floor_area_m2 == pytest.approx(35, rel=0.3)


@pytest.mark.parametrize(("height", "remarked"), [(0.5, True), (1.3, False), (1.7, False), (4.9, True)])
def test_a_height_that_makes_the_doors_absurd_is_remarked_on(height, remarked):
    result = surveyed([*walls(BOX), panel("door", (3, 0), (3, 0.9), top=2.05)], camera_height=height)
    assert ["makes the doors" in warning for warning in result.warnings] == [True] * remarked


def test_depth_outranks_a_camera_height_that_disagrees():
    result = surveyed(walls(BOX), with_depth=True, camera_height=1)
    assert (result.room.scale, result.room.camera_height_m) == ("depth", pytest.approx(CAMERA, abs=0.01))
    assert "not 1 m" in result.warnings[0]


@pytest.mark.parametrize("seed", range(8))
def test_nonsense_gives_a_reason_or_a_valid_polygon(seed):
    random = np.random.default_rng(seed)
    blobs = cv2.resize(random.normal(0, 2 * seed, (8, 16, len(CLASSES))).astype(np.float32), (128, 64))
    room, warnings = survey_room(segmentation(logits=np.moveaxis(blobs, -1, 0), classes=CLASSES, camera_height=1))
    assert is_simple(np.array(room.outline_m) @ (1, 1j)) and room.floor_area_m2 > 0 if room else warnings


def test_a_room_that_is_mostly_hidden_is_remarked_on():
    cupboards = [("sofa", *wall[1:]) for wall in walls([(0.9 * x, 0.9 * y) for x, y in BOX])[:3]]
    result = surveyed(walls(BOX) + cupboards)
    assert result.room.seen < 0.5
    assert any("shows only" in warning for warning in result.warnings)
