import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from panoseg.geometry.sphere import angles, points, rays, rotate, rotation, sample, solid_angles, turn

SIZE = (32, 64)
AHEAD, RIGHT = torch.tensor([0.0, 1, 0]), torch.tensor([1.0, 0, 0])
poses = st.builds(rotation, st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180))
quick = settings(max_examples=25, deadline=None, derandomize=True)


def test_rays_pass_through_pixel_centres():
    yaw, pitch = angles(rays((2, 4)))
    torch.testing.assert_close(yaw.rad2deg(), torch.tensor([[-135.0, -45, 45, 135]] * 2))
    torch.testing.assert_close(pitch.rad2deg(), torch.tensor([[45.0] * 4, [-45.0] * 4]))
    torch.testing.assert_close(rays((2, 4))[0, 2], torch.tensor([0.5, 0.5, 0.5**0.5]))


def test_points_lie_at_their_depth():
    depth = torch.rand(2, 3, *SIZE)
    torch.testing.assert_close(points(depth).norm(dim=-1), depth)


def test_solid_angles_add_up_to_the_sphere():
    rows = solid_angles((3, 6)) * 6
    torch.testing.assert_close(rows, torch.tensor([[1.0], [2], [1]]) * math.pi)


def test_pose_signs():
    yaw, pitch = angles(rotation(yaw=40, pitch=20, roll=70) @ AHEAD)
    assert (math.degrees(yaw), math.degrees(pitch)) == pytest.approx((40, 20), abs=1e-4)
    assert (rotation(roll=30) @ RIGHT)[2] == pytest.approx(-0.5)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32, torch.bool])
def test_yaw_is_a_roll_for_any_dtype(mode, dtype):
    image = torch.randint(2 if dtype is torch.bool else 256, (2, 3, *SIZE)).to(dtype)
    torch.testing.assert_close(rotate(image, rotation(yaw=90), mode), image.roll(-16, -1), atol=0.01, rtol=0)


def test_sampling_blends_across_the_seam():
    image = torch.zeros(1, *SIZE)
    image[..., 0], image[..., -1] = 2, 4
    assert sample(image, -AHEAD[None, None]).item() == pytest.approx(3, abs=1e-4)


@quick
@given(poses)
def test_a_posed_camera_sees_the_world_along_its_turned_rays(pose):
    world = rays(SIZE).permute(2, 0, 1)
    seen = rotate(world, pose)
    torch.testing.assert_close(seen.permute(1, 2, 0), rays(SIZE) @ pose.T, atol=0.05, rtol=0)
    torch.testing.assert_close(turn(rays(SIZE), pose), rays(SIZE) @ pose.T)
    torch.testing.assert_close(rotate(seen, pose.T), world, atol=0.06, rtol=0)


def test_rotation_keeps_its_digits_under_autocast():
    exact = turn(rays((8, 16)), rotation(10, 20, 30))
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(turn(rays((8, 16)), rotation(10, 20, 30)), exact)
