import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inputs.saving import BLANK, METRES, MILLIMETRES, RGB, read, refusal
from panoseg.geometry.sphere import rays, rotation
from panoseg.inputs.floor import find_levels

SIZE = (256, 512)
RAYS = rays(SIZE).numpy()


def box_room(camera=1.5, half_width=2.5, half_length=3.5, directions=RAYS):
    """Distances in an empty room, from its middle."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return 1 / np.max([abs(x) / half_width, abs(y) / half_length, z / 1.2, -z / camera], axis=0)


def with_surface(depth, below, half_width, half_length):
    """A horizontal rectangle straight down: a bed, or the bottom of a hatch."""
    distance = below / np.maximum(-RAYS[..., 2], 1e-9)
    hit = (abs(RAYS[..., 0]) * distance < half_width) & (abs(RAYS[..., 1]) * distance < half_length)
    return np.where(hit, distance, depth)


def in_units(metres, per_metre):
    return np.rint(metres * per_metre).astype(np.uint16)


def test_integers_are_millimetres_and_floats_are_metres():
    assert read(RGB, MILLIMETRES).depth_summary.unit == "mm"
    assert read(RGB, METRES).depth_summary.unit == "m"


@pytest.mark.parametrize(
    ("unit", "values"),
    [
        ("stanford2d3ds", in_units(METRES, 512)),
        ("matterport3d", in_units(METRES, 4000)),
        ("cm", in_units(METRES, 100)),
        ("cm", METRES * 100),
        ("mm", METRES * 1000),
    ],
)
def test_another_unit_is_refused_by_name_and_then_obeyed(unit, values):
    offered = re.search(rf"depth_unit={unit} would put it at (\S+) m", refusal("depth_unit", RGB, values))
    assert float(offered[1]) == pytest.approx(1.5, abs=0.02)
    panorama = read(RGB, values, depth_unit=unit)
    assert panorama.depth_summary.unit == unit
    assert np.allclose(panorama.depth, METRES, atol=0.006)


@pytest.mark.parametrize(("rows", "size"), [(32, (512, 1024)), (600, (16, 32))])
def test_the_check_holds_at_any_resolution_of_map_and_model(rows, size):
    assert read(BLANK, box_room(directions=rays((rows, 2 * rows)).numpy()), size=size).depth_summary.unit == "m"


def test_a_unit_without_a_name_is_offered_as_a_number():
    feet = METRES / 0.3048
    offered = re.search(r"depth_unit=([\d.]+) \(metres per unit\)", refusal("depth_unit", RGB, feet))[1]
    assert np.allclose(read(RGB, feet, depth_unit=offered).depth, METRES, rtol=0.01)


@pytest.mark.parametrize(("unit", "scale"), [("m", 1000), (" CM ", 10), (0.0005, 0.5), ("2e-3", 2)])
def test_an_explicit_unit_is_obeyed_however_unlikely(unit, scale):
    assert np.allclose(read(RGB, MILLIMETRES, depth_unit=unit).depth, METRES * scale)


@pytest.mark.parametrize("unit", ["furlong", "nan", "inf", "-1", 0, 1e300, True])
def test_a_bad_unit_is_refused(unit):
    assert re.search("unit|valid", refusal("depth_unit", RGB, MILLIMETRES, depth_unit=unit))


@pytest.mark.parametrize(("camera", "accepted"), [(0.87, False), (0.93, True), (2.45, True), (2.56, False)])
def test_the_camera_must_stand_between_the_bounds(camera, accepted):
    if accepted:
        assert read(BLANK, box_room(camera)).depth_summary.unit == "m"
    else:
        stated = re.search(r"floor (\S+) m below", refusal("depth_unit", BLANK, box_room(camera)))
        assert float(stated[1]) == pytest.approx(camera, abs=0.01)


@pytest.mark.parametrize(
    "depth",
    [
        with_surface(box_room(), 0.7, 0.8, 0.5),
        with_surface(box_room(half_width=1.8, half_length=2), 0.85, 0.8, 1),
        with_surface(box_room(), 4.5, 1.4, 1.4),
        np.where(RAYS[..., 2] < -0.75, 0, box_room()),
        np.where(RAYS[..., 2] < -0.93, 0.2, box_room()),
        box_room(half_width=0.5, half_length=0.8),
        box_room(half_width=40, half_length=60),
        np.where(RAYS[..., 2] > -0.1, 0, box_room()),
    ],
    ids=["table", "bed in a small room", "hatch", "hole", "tripod", "closet", "hall", "nothing above the horizon"],
)
def test_the_floor_is_the_lowest_large_surface(depth):
    assert find_levels(depth, rotation()).floor == pytest.approx(1.5, abs=0.03)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.floats(0.5, 3), st.floats(1.5, 10), st.integers(-30, 30), st.integers(-6, 6), st.integers(0, 99))
def test_the_floor_is_found_despite_noise_holes_and_untagged_tilt(camera, half_width, tilt, magnitude, seed):
    random = np.random.default_rng(seed)
    depth = box_room(camera, half_width, directions=RAYS @ rotation(40, tilt, tilt / 2).numpy().T)
    depth *= random.normal(1, 0.005, SIZE) * (random.random(SIZE) > 0.3) * 10.0**magnitude
    assert find_levels(depth, rotation()).floor == pytest.approx(camera * 10.0**magnitude, rel=0.02)


@pytest.mark.parametrize("depth", [np.where(RAYS[..., 2] < -0.3, 0, box_room()), np.full(SIZE, 1.5)])
def test_with_no_floor_in_sight_the_unit_must_be_given(depth):
    assert "no floor" in refusal("depth_unit", BLANK, depth)
    assert np.allclose(read(BLANK, depth, depth_unit="m", size=SIZE).depth, depth)


def test_where_two_units_fit_the_floor_the_ceiling_decides():
    tall_tripod = in_units(box_room(1.8), 512)
    assert "depth_unit=stanford2d3ds would put it at 1.80 m" in refusal("depth_unit", BLANK, tall_tripod)
    assert read(BLANK, in_units(box_room(1.0), 1000)).depth_summary.unit == "mm"


@pytest.mark.parametrize(
    ("unit", "heights"), [("cm", "15 m below the camera in a room 28 m"), ("matterport3d", "0.7 m")]
)
def test_a_given_unit_that_makes_an_unlikely_room_is_remarked_on(unit, heights):
    [warning] = read(RGB, MILLIMETRES, depth_unit=unit).warnings
    assert heights in warning
    assert "depth_unit=mm" in warning


def test_a_given_unit_is_doubted_by_its_distances_when_no_floor_shows():
    walls = np.where(RAYS[..., 2] < -0.3, 0, box_room())
    assert not read(BLANK, walls, depth_unit="m").warnings
    assert "median distance" in read(BLANK, walls, depth_unit="cm").warnings[0]


def test_a_low_robot_or_a_mast_passes_once_the_user_has_said_so():
    assert not read(BLANK, box_room(0.8), depth_unit="m").warnings
    assert read(BLANK, box_room(0.5), camera_height=0.5).depth_summary.unit == "m"
    assert not read(BLANK, box_room(3.5), depth_unit="m", camera_height=3.5).warnings
