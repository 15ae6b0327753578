import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import panoseg
from panoseg.geometry.gravity import find_gravity, levelling
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.rel import hha_image, rel_image
from panoseg.geometry.sphere import points, rays, rotate, rotation

LOW, HIGH = torch.tensor([-2.0, -3, -1.5]), torch.tensor([3.0, 4, 1.3])
DOWN = torch.tensor([0.0, 0, -1])
quick = settings(max_examples=20, deadline=None, derandomize=True)


def box(size=(64, 128), pose=None):
    """The exact depth of an empty room, and which of the three axes each pixel's wall faces."""
    directions = rays(size) @ (rotation() if pose is None else pose).T
    return torch.maximum(LOW / directions, HIGH / directions).min(-1)


def tilt(degrees, towards):
    return rotation(yaw=towards) @ rotation(pitch=degrees) @ rotation(yaw=-towards)


def degrees_between(a, b):
    return math.degrees(torch.atan2(torch.linalg.cross(a, b).norm(), a @ b))


@pytest.fixture
def depth(room):
    return np.array(Image.open(room / "depth_mm.png"), dtype=np.float32) / 1000


def test_upright_rule_matches_the_authors(room, depth):
    published = np.array(Image.open(room / "rel_published_rule.png"), dtype=int)
    ours = panoseg.rel(depth, blend="upright")
    assert ours.dtype == np.uint8
    assert (np.abs(ours - published) <= 2).mean((0, 1)).min() >= 0.975


def test_normals_are_each_windows_least_squares_plane():
    generator = torch.Generator().manual_seed(0)
    depth = box((12, 24)).values + 0.05 * torch.rand(12, 24, generator=generator)
    depth[torch.rand(12, 24, generator=generator) < 0.2] = 0
    cloud, expected = points(depth).double(), torch.zeros(12, 24, 3)
    for row, column in depth.nonzero():
        window = slice(max(row - 2, 0), row + 3), torch.arange(column - 2, column + 3) % 24
        near = cloud[window][depth[window] > 0]
        normal = torch.linalg.svd(near - near.mean(0)).Vh[2]
        expected[row, column] = normal * (normal @ cloud[row, column]).sign()
    torch.testing.assert_close(normals_from_depth(depth), expected, atol=1e-4, rtol=0)


def test_normals_hold_at_the_poles_of_a_fine_grid():
    normals = normals_from_depth(box((1024, 2048)).values)
    assert (normals[:150, :, 2] > 0.9999).all()
    assert (normals[-150:, :, 2] < -0.9999).all()


def test_a_point_or_a_line_has_no_normal():
    depth = torch.zeros(32, 64)
    depth[5, 5] = depth[20, 5] = depth[21, 6] = 2
    depth[:, 30] = box((32, 64)).values[:, 30]
    assert not normals_from_depth(depth).any()


@quick
@given(st.floats(0, 30), st.floats(-180, 180))
def test_gravity_is_within_half_a_degree(degrees, towards):
    pose = tilt(degrees, towards)
    normals = normals_from_depth(box(pose=pose).values)
    assert degrees_between(find_gravity(normals).down, pose.T @ DOWN) < 0.5
    torch.testing.assert_close(levelling(normals), pose, atol=math.radians(0.5), rtol=0)


@pytest.mark.parametrize("towards", [0, 55, 90, 200])
def test_gravity_in_a_furnished_room_resampled_at_30_degrees(depth, towards):
    pose = tilt(30, towards)
    gravity = find_gravity(normals_from_depth(rotate(torch.from_numpy(depth)[None], pose, "nearest")[0]))
    assert gravity.found
    assert degrees_between(gravity.down, pose.T @ DOWN) < 0.5


def test_without_walls_the_panorama_is_taken_as_level():
    depth = box().values
    depth[:56] = 0
    assert torch.equal(levelling(normals_from_depth(depth)), torch.eye(3))
    with pytest.warns(UserWarning, match="gravity"):
        assert panoseg.rel(depth.numpy())[60, 0, 0] < 255
    with pytest.warns(UserWarning, match="gravity"):
        assert (panoseg.rel(np.zeros((8, 16))) == 255).all()


def test_only_the_flat_rule_tells_a_table_from_the_floor():
    depth = box().values
    depth[50:58, 20:40] /= 2
    table, floor, wall_top, wall_foot = (54, 30), (54, 90), (28, 64), (36, 64)
    flat, upright = rel_image(depth, "flat")[0], rel_image(depth, "upright")[0]
    assert flat[table] == pytest.approx(255 * 0.75 / 2.8 / 2, abs=1.5)
    assert flat[floor] == upright[floor] == upright[table] == 0
    assert flat[wall_top] == flat[wall_foot] == 127
    assert upright[wall_top] > upright[wall_foot] + 50


def test_hha_values():
    depth = box().values
    depth[0, 0] = 0
    hha = hha_image(depth)
    assert hha[:, 60, 9].tolist() == pytest.approx([310 / depth[60, 9].item(), 0, 38], abs=1)
    assert hha[:, 32, 64].tolist() == pytest.approx([77, 140, 128], abs=1)
    assert hha[1:, 4, 9].tolist() == pytest.approx([255, 218], abs=1)
    assert hha[:, 0, 0].tolist() == [255] * 3


@quick
@given(st.integers(1, 127), st.floats(0, 20), st.sampled_from(["flat", "upright"]))
def test_rolling_rolls_and_mirroring_reflects_loa(shift, degrees, blend):
    depth = box(pose=tilt(degrees, shift)).values
    depth[10:20, 120:] = 0
    plain, rolled, mirrored = rel_image(torch.stack([depth, depth.roll(shift, -1), depth.flip(-1)]), blend)
    mirrored = mirrored.flip(-1)
    mirrored[1] = torch.where(depth > 0, 180 - mirrored[1], 255)
    for other in (rel_image(depth, blend), rolled.roll(-shift, -1), mirrored):
        assert ((other - plain).abs() <= 1).float().mean() > 0.999


@pytest.mark.parametrize("missing", [0, -1, np.nan, np.inf])
def test_missing_depth_is_255_and_moves_no_scale(missing):
    depth = box().values.numpy()
    holed = depth.copy()
    holed[40:44, 60:70] = missing
    image = panoseg.rel(holed)
    assert (image[40:44, 60:70] == 255).all()
    assert np.abs(image[:36].astype(int) - panoseg.rel(depth)[:36]).max() <= 1


def test_bad_arguments_are_named():
    with pytest.raises(panoseg.InputError, match=r"depth: .*\(8, 16, 3\)"):
        panoseg.rel(np.ones((8, 16, 3)))
    with pytest.raises(panoseg.InputError, match="blend"):
        panoseg.rel(np.ones((8, 16)), blend="paper")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_agrees_with_cpu(depth):
    metres = torch.from_numpy(depth)
    assert ((rel_image(metres.cuda()).cpu() - rel_image(metres)).abs() <= 1).float().mean() > 0.999
