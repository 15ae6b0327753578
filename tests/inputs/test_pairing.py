"""Depth that is not this photo's, or is not distance along the ray."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inputs.saving import MILLIMETRES, NORMALS, RGB, SAMPLE, SAMPLE_MM, read, refusal
from panoseg.geometry.sphere import rays, rotation

RAYS = rays(SAMPLE_MM.shape).numpy()
RANDOM = np.random.default_rng(0)
NOISY = SAMPLE_MM * RANDOM.normal(1, 0.02, SAMPLE_MM.shape) * (RANDOM.random(SAMPLE_MM.shape) > 0.3)
RIGHT = {
    "exact": SAMPLE_MM,
    "noisy, with pinholes": NOISY,
    "sparse": SAMPLE_MM * (RANDOM.random(SAMPLE_MM.shape) < 0.03),
    "a lidar's lines": SAMPLE_MM * (np.arange(256) % 5 == 0)[:, None],
    "coarse": SAMPLE_MM[4::8, 4::8],
    "enlarged in blocks": SAMPLE_MM[4::8, 4::8].repeat(8, 0).repeat(8, 1),
    "blurred": cv2.GaussianBlur(SAMPLE_MM, (0, 0), 4),
    "one quarter": SAMPLE_MM * (np.arange(512) < 128),
    "a degree off": np.roll(SAMPLE_MM, (1, 1), (0, 1)),
}


@pytest.mark.parametrize("form", RIGHT)
def test_right_depth_passes_however_poor(form):
    panorama = read(SAMPLE, RIGHT[form], depth_unit="mm")
    assert panorama.depth is not None
    assert not panorama.warnings


@pytest.mark.parametrize(
    ("photo", "depth", "cause"),
    [
        (SAMPLE, MILLIMETRES, "another room"),
        (RGB, NOISY, "another room"),
        (SAMPLE, SAMPLE_MM[:, ::-1], "once it is mirrored."),
        (SAMPLE, NOISY[::-1], "once it is flipped top to bottom."),
    ],
)
def test_wrong_depth_is_left_out_with_its_normals(photo, depth, cause):
    panorama = read(photo, depth, NORMALS, "mm")
    assert (panorama.depth, panorama.normals, panorama.depth_summary) == (None, None, None)
    [warning] = panorama.warnings
    assert cause in warning


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.integers(8, 250), st.booleans())
def test_turned_depth_is_left_out_and_the_warning_gives_the_turn(columns, mirrored):
    turned = np.roll(SAMPLE_MM, -columns, axis=1)
    [warning] = read(SAMPLE, turned[:, ::-1] if mirrored else turned).warnings
    assert f"{'mirrored and ' * mirrored}turned {columns * 360 / 512:.0f}° to the right" in warning


@pytest.mark.parametrize(
    ("depth", "cause"),
    [
        (SAMPLE_MM * np.abs(RAYS).max(-1), "cube"),
        (SAMPLE_MM * np.abs(RAYS @ rotation(45).numpy()).max(-1), "cube"),
        (SAMPLE_MM * np.hypot(RAYS[..., 0], RAYS[..., 1]), "horizontal"),
        (1 / SAMPLE_MM, "inverse"),
        (SAMPLE_MM * RAYS[..., 1], "negative"),
    ],
)
@pytest.mark.parametrize("unit", [None, "mm"])
def test_what_is_not_distance_along_the_ray_is_refused(depth, cause, unit):
    reason = refusal("depth", SAMPLE, depth, depth_unit=unit)
    assert cause in reason
    assert " ray" in reason
