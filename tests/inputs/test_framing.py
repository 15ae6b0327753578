"""Pictures that are no whole sphere: other layouts, parts of one, and padding."""

import re

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inputs.saving import METRES, MILLIMETRES, RGB, SAMPLE, SIZE, read, refusal, saved
from panoseg.geometry.sphere import rays, rotate, rotation, sample
from panoseg.inputs.lookalikes import is_flat_photo

PLANES = torch.from_numpy(SAMPLE).movedim(-1, 0)
OTHER_EYE = np.roll(SAMPLE, 3, axis=1)
DOWN, RIGHT = (np.indices((192, 192)) + 0.5) / 96 - 1


def look(directions, yaw=0, pitch=0):
    turned = torch.tensor(directions, dtype=torch.float32) @ rotation(yaw, pitch).T
    return sample(PLANES, turned).movedim(0, -1).numpy()


def face(yaw, pitch=0):
    return look(np.dstack([RIGHT, np.ones_like(RIGHT), -DOWN]), yaw, pitch)


def fisheye(yaw, rim=1.0, corners=0):
    radius = np.hypot(DOWN, RIGHT)
    angle = radius / rim * np.radians(95)
    view = look(np.dstack([np.sin(angle) * RIGHT / radius, np.cos(angle), -np.sin(angle) * DOWN / radius]), yaw)
    return np.where(radius[..., None] < rim, view, np.uint8(corners))


FACES = [face(90), face(270), face(0, 90), face(0, -90), face(0), face(180)]
NONE = 0 * FACES[0]
LAYOUTS = {
    "fisheyes on black": (np.hstack([fisheye(0), fisheye(180)]), "two fisheye circles; stitch"),
    "small fisheyes on grey": (np.hstack([fisheye(0, 0.9, 45), fisheye(180, 0.9, 45)]), "two fisheye circles; stitch"),
    "large fisheyes": (np.hstack([fisheye(0, 1.15, 30), fisheye(180, 1.15, 30)]), "two fisheye circles; stitch"),
    "fisheyes in 16:9": (np.vstack([np.hstack([fisheye(0), fisheye(180)]), np.hstack([NONE[:24]] * 2)]), "circles"),
    "stereo fisheyes": (np.hstack([fisheye(0), fisheye(2)]), "180° stereo"),
    "180° stereo": (np.hstack([SAMPLE[:, 128:384], OTHER_EYE[:, 128:384]]), "180° stereo"),
    "over-under": (np.vstack([SAMPLE, OTHER_EYE]), "over-under stereo"),
    "over-under, squeezed to 2:1": (np.vstack([SAMPLE, OTHER_EYE])[::2], "over-under stereo"),
    "side by side": (np.hstack([SAMPLE, OTHER_EYE]), "side-by-side stereo"),
    "cube strip": (np.hstack(FACES), "is a cube map"),
    "cube 3 x 2": (np.vstack([np.hstack(FACES[:3]), np.hstack(FACES[3:])]), "is a cube map"),
    "cube cross": (
        np.vstack([np.hstack([[*FACES, NONE][i] for i in row]) for row in ((6, 2, 6, 6), (1, 4, 0, 5), (6, 3, 6, 6))]),
        "is a cube map",
    ),
    "ordinary": (face(20)[48:144], "ordinary photo"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts_are_refused_by_name(layout):
    picture, name = LAYOUTS[layout]
    assert name in refusal("rgb", saved(picture, "JPEG", quality=90))


def test_the_user_may_insist_on_a_whole_sphere():
    assert read(LAYOUTS["ordinary"][0], pitch_range="-90,90").seen is None


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 359), st.integers(-90, 90), st.integers(0, 359), st.sampled_from([1, 6]))
def test_a_sphere_passes_however_it_is_turned_or_lit(yaw, pitch, roll, dimming):
    assert read(rotate(PLANES, rotation(yaw, pitch, roll)).movedim(0, -1).numpy() // dimming).seen is None


def test_a_symmetric_room_is_no_stereo_pair():
    half = np.hstack([SAMPLE[:, :128], SAMPLE[:, 127::-1]])
    assert read(np.hstack([half, half])).seen is None


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"\0\0\0\x1cftypisom", "video"),
        (b"\0\0\0\x14ftypqt  ", "video"),
        (b"\x1aE\xdf\xa3", "video"),
        (b"RIFF\n\0\0\0AVI ", "video"),
        (b"#?RADIANCE\n", "Radiance HDR"),
        (b"ASTM-E57", "point cloud"),
    ],
)
def test_other_files_are_refused_by_name(start, name):
    assert name in refusal("rgb", start + bytes(99))


def test_the_ranges_that_a_refusal_offers_work():
    centred, from_the_top = re.findall(r"pitch_range=(\S+)", refusal("rgb", RGB[:104]))
    assert read(RGB[:104], pitch_range=centred).placement.crop == pytest.approx((0, 12 / 128, 1, 116 / 128), abs=1e-3)
    assert read(RGB[:104], pitch_range=from_the_top).placement.crop == pytest.approx((0, 0, 1, 104 / 128), abs=1e-3)
    assert "yaw_range=-90,90 " in refusal("yaw_range", RGB[32:96, 64:192], pitch_range="-45,45")


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 255), st.integers(0, 100), st.integers(16, 256), st.integers(16, 128))
def test_any_window_lands_where_its_ranges_say(left, top, width, height):
    height, degrees = min(height, 128 - top), 180 / 128
    window = np.ix_(range(top, top + height), np.arange(left, left + width) % 256)
    right = left + width if width == 256 and not left else (left + min(width, 255)) % 256
    window = window[0], window[1][:, : (right - left) % 256 or 256]
    ranges = {
        "yaw_range": (left * degrees - 180, right * degrees - 180),
        "pitch_range": (90 - (top + height) * degrees, 90 - top * degrees),
    }
    panorama = read(RGB[window], MILLIMETRES[window], depth_unit="mm", **ranges)
    assert np.array_equal(panorama.rgb[window], RGB[window])
    assert np.allclose(panorama.depth[window], METRES[window])
    assert panorama.seen is None or panorama.seen.sum() == RGB[window][..., 0].size


def test_a_yaw_range_alone_is_centred_on_the_horizon():
    assert read(RGB[32:96, 64:192], yaw_range="-90,90").placement.crop == (0.25, 0.25, 0.75, 0.75)


@pytest.mark.parametrize(
    ("field", "value"),
    [("pitch_range", "60,-60"), ("pitch_range", "0,150"), ("yaw_range", "5,5"), ("yaw_range", "-300,300")],
)
def test_an_impossible_range_is_refused(field, value):
    assert "must" in refusal(field, RGB, **{field: value})


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize(("top", "bottom"), [(0, 22), (10, 40)])
def test_padding_is_unseen_and_keeps_its_colour(colour, top, bottom):
    photo = np.pad(RGB[top : 128 - bottom], ((top, bottom), (0, 0), (0, 0)), constant_values=colour)
    panorama = read(photo)
    assert np.array_equal(panorama.rgb, photo)
    assert np.array_equal(panorama.seen, np.pad(np.ones((128 - top - bottom, 256), bool), ((top, bottom), (0, 0))))


def test_a_stitchers_scalloped_cap_is_padding_in_a_jpeg_too():
    border = 30 + 3 * np.abs(np.sin(np.arange(512) / 512 * 6 * np.pi))
    seen = read(saved(SAMPLE * (np.arange(256)[:, None] > border)[..., None], "JPEG"), size=(256, 512)).seen
    assert not seen[:24].any()
    assert seen[35:].all()


@pytest.mark.parametrize("colour", [0, 255])
def test_a_black_or_blown_out_ceiling_is_no_padding(colour):
    ceiling = (METRES * rays(SIZE)[..., 2].numpy() > 1.29)[..., None]
    assert read(np.where(ceiling, np.uint8(colour), RGB)).seen is None
    glow = np.clip(np.arange(SIZE[0]) / 30 - 0.5, 0, 1)[:, None, None]
    assert read((glow * RGB + (1 - glow) * colour).astype(np.uint8)).seen is None


def test_a_bare_room_with_an_edge_on_its_seam_is_a_sphere():
    grey = np.random.default_rng(0).integers(120, 130, (128, 256)).astype(np.uint8)
    grey[35:95, :20] = 30
    assert not is_flat_photo(grey)
    grey[:, :20] -= 25
    assert is_flat_photo(grey)
