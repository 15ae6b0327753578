from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import panoseg
from panoseg.catalog import STANFORD2D3DS_CLASSES as CLASSES
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.sphere import rays
from panoseg_training.render import building, render_rooms
from panoseg_training.render.camera import shoot
from panoseg_training.render.depth_rooms import DepthRoom
from panoseg_training.render.layout import Room
from panoseg_training.render.materials import Material
from panoseg_training.render.sample import living_room
from panoseg_training.render.scene import Frame, centred
from panoseg_training.render.sensor import degrade
from panoseg_training.render.shaped_rooms import TruePlan

SIZE = (64, 128)
GREY = Material("808080")


def empty_room():
    """4 x 6 x 3 m, seen from (1, 2, 1.5) and lit from above its centre."""
    room = Frame().at(-1, -2, -1.5)
    for wall, length in zip(building.shell(room, 4, 6, 3, GREY, GREY), (4, 6, 4, 6), strict=True):
        building.wall(wall, length, 3, [], GREY)
    building.panel_light(room.at(2, 3, 3), 0.3, 0.3, 1)
    return room


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def shots():
    generators = map(np.random.default_rng, range(8))
    return [shoot(Room(rng).furnish(), SIZE, 1, rng) for rng in generators]


def test_an_empty_room_is_exact():
    shot = shoot(empty_room(), SIZE, 1, np.random.default_rng(0))
    directions = rays(SIZE).numpy()
    reach = np.maximum([-1, -2, -1.5] / directions, [3, 4, 1.5] / directions)
    axis = reach.argmin(-1)
    labels = np.where(axis < 2, "wall", np.where(directions[..., 2] > 0, "ceiling", "floor"))
    exact = (
        (np.abs(shot.depth - reach.min(-1)) < 1e-4)
        & (np.abs(shot.normals + np.eye(3)[axis] * np.sign(directions)).max(-1) < 1e-4)
        & (np.array(CLASSES)[shot.labels] == labels)
    )
    height = directions[..., 2] * reach.min(-1) + 1.5
    skirting_or_lamp = ((axis < 2) | (shot.depth < reach.min(-1) - 1e-4)) & (height < 0.11) | (
        shot.labels == CLASSES.index("clutter")
    )
    assert skirting_or_lamp.mean() < 0.02
    assert exact[~skirting_or_lamp].all()


def test_a_slab_casts_a_shadow_that_bounced_light_fills():
    bare, shaded = empty_room(), empty_room()
    shaded.at(2, 3).box(centred(0.8), centred(0.8), (1.9, 2), GREY)
    lit, dark = (shoot(room, SIZE, 4, np.random.default_rng(0)).rgb for room in (bare, shaded))
    under_the_lamp = (slice(46, 51), slice(77, 83))
    assert 20 < dark[under_the_lamp].mean() < 0.75 * lit[under_the_lamp].mean()


def test_rooms_are_closed_lit_varied_and_hold_every_class(shots):
    assert set(np.unique([shot.labels for shot in shots])) == set(range(13))
    assert len({shot.labels.tobytes() for shot in shots}) == len(shots)
    for shot in shots:
        assert 0.2 < shot.depth.min() < shot.depth.max() < 11
        assert 70 < shot.rgb.mean() < 220


def test_normals_agree_with_depth(shots):
    for shot in shots:
        fitted = normals_from_depth(torch.from_numpy(shot.depth)).numpy()
        assert np.median((fitted * shot.normals).sum(-1)) < -0.999


def test_the_sensor_adds_holes_and_millimetres_of_noise(shots):
    for seed, shot in enumerate(shots):
        scan = degrade(shot, np.random.default_rng(seed))
        holes = scan.depth == 0
        assert 0 < holes.mean() < 0.45
        assert np.array_equal(holes, ~scan.normals.any(-1))
        assert 1e-4 < np.abs(scan.depth - shot.depth)[~holes].mean() < 0.01


def test_a_room_depends_on_its_number_alone(tmp_path):
    photos = list(render_rooms(tmp_path / "a", 2, seed=4, size=(16, 32)))
    list(render_rooms(tmp_path / "b", 1, seed=5, size=(16, 32)))
    assert [photo.name for photo in photos] == ["room_000004.png", "room_000005.png"]
    assert len(files(tmp_path / "b")) == 5
    assert files(tmp_path / "b").items() < files(tmp_path / "a").items()


def test_files_hold_the_shot(tmp_path):
    (photo,) = render_rooms(tmp_path, 1, size=SIZE, samples=1, clean=True)
    depth, normals, labels = (np.array(Image.open(tmp_path / f / photo.name)) for f in ("depth", "normals", "labels"))
    assert (tmp_path / "classes.txt").read_text().split() == list(CLASSES)
    assert depth.dtype == np.uint16
    assert depth.all()
    assert (labels[-1] == CLASSES.index("floor")).all()
    assert 1200 <= depth[-1, 0] <= 1700
    assert normals[-1, 0].tolist() == [128, 128, 255]


def test_a_folder_with_other_classes_is_left_alone(tmp_path):
    (tmp_path / "classes.txt").write_text("wall\npipe\n")
    with pytest.raises(panoseg.InputError, match="other classes"):
        list(render_rooms(tmp_path, 1, size=SIZE))
    assert files(tmp_path) == {"classes.txt": b"wall\npipe\n"}


def test_the_bundled_sample_shows_the_living_room():
    folder, rng = Path(panoseg.__file__).with_name("bundled"), np.random.default_rng(0)
    shot = shoot(living_room(rng), SIZE, 4, rng)
    photo = np.array(Image.open(folder / "sample.jpg").reduce(16), dtype=float)
    depth = np.array(Image.open(folder / "sample_depth.png"))[4::8, 4::8] / 1000
    assert np.abs(photo - shot.rgb).mean() < 8
    assert np.median(np.abs(depth - shot.depth)) < 0.02


@pytest.mark.parametrize("seed", range(6))
def test_an_odd_room_is_closed_and_leaves_the_camera_free(seed):
    rng = np.random.default_rng(seed)
    shot = shoot(DepthRoom(rng).furnish(), SIZE, 0, rng)
    assert np.mean(shot.depth > 0.1) > 0.99
    assert {CLASSES[label] for label in np.unique(shot.labels)} > {"floor", "wall", "ceiling", "clutter"}


def test_a_shaped_rooms_plan_is_what_its_depth_and_labels_show(tmp_path):
    shapes = set()
    for photo in render_rooms(tmp_path, 12, size=SIZE, samples=0, clean=True, shaped=True):
        plan = TruePlan.model_validate_json((tmp_path / "plans" / f"{photo.stem}.json").read_text())
        depth, labels = (np.array(Image.open(tmp_path / folder / photo.name)) for folder in ("depth", "labels"))
        points = rays(SIZE).numpy() * depth[..., None] / 1000
        outline = np.float32(plan.outline_m)
        walls = points[labels == CLASSES.index("wall")][::5, :2].tolist()
        inside_by = np.array([cv2.pointPolygonTest(outline, point, measureDist=True) for point in walls])
        assert np.median(np.abs(inside_by)) < 0.002
        assert inside_by.max() < 0.03
        floor, ceiling = (np.median(points[labels == CLASSES.index(name), 2]) for name in ("floor", "ceiling"))
        assert (-floor, ceiling - floor) == pytest.approx((plan.camera_height_m, plan.height_m), abs=0.002)
        windows = points[labels == CLASSES.index("window"), :2]
        middles = [np.add(o.start_m, o.end_m) / 2 for o in plan.openings if o.label == "window"]
        assert all(np.linalg.norm(middles - point, axis=1).min() < 1.2 for point in windows)
        shapes.add(plan.shape)
    assert len(shapes) >= 5


def test_one_run_renders_one_kind_of_room(tmp_path):
    with pytest.raises(panoseg.InputError, match="cannot be combined"):
        list(render_rooms(tmp_path, 1, odd=True, shaped=True))
