import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from inputs.saving import (
    METRES,
    MILLIMETRES,
    NORMALS,
    RGB,
    SIZE,
    crop_tags,
    difference,
    gpano,
    read,
    refusal,
    saved,
    tagged,
)

BAND = RGB[24:108]
BAND_TAGS = crop_tags(0, 24, 256, 84)
BAND_CROP = (0, 24 / 128, 1, 108 / 128)


def pose(pitch, roll):
    """Rx(pitch) Ry(roll), written out apart from the code under test."""
    (cp, cr), (sp, sr) = np.cos(np.radians([pitch, roll])), np.sin(np.radians([pitch, roll]))
    return np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]]) @ np.array([[cr, 0, sr], [0, 1, 0], [-sr, 0, cr]])


def tilted(level, matrix):
    """What a camera with this pose stores."""
    height, width = level.shape[:2]
    yaw = (np.arange(width) + 0.5) / width * 2 * np.pi - np.pi
    pitch = np.pi / 2 - (np.arange(height)[:, None] + 0.5) / height * np.pi
    rays = np.dstack(np.broadcast_arrays(np.cos(pitch) * np.sin(yaw), np.cos(pitch) * np.cos(yaw), np.sin(pitch)))
    x, y, z = np.moveaxis(rays @ matrix.T, -1, 0)
    rows = np.clip((0.5 - np.arcsin(z) / np.pi) * height, 0, height - 1).astype(int)
    return level[rows, ((np.arctan2(x, y) / (2 * np.pi) + 0.5) * width).astype(int) % width]


def png_with(xmp):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", xmp.decode())
    return saved(BAND, pnginfo=info)


@pytest.mark.parametrize(
    "save",
    [
        lambda xmp: saved(BAND, "JPEG", xmp=xmp),
        lambda xmp: saved(BAND, "WEBP", xmp=xmp),
        lambda xmp: saved(BAND, "AVIF", xmp=xmp, speed=10),
        lambda xmp: saved(BAND, "TIFF", tiffinfo={700: xmp}),
        png_with,
    ],
)
def test_tags_are_found_in_every_container(save):
    assert read(save(gpano(**BAND_TAGS))).placement.crop == BAND_CROP


@pytest.mark.parametrize(
    "xmp",
    [
        gpano(elements=True, **BAND_TAGS),
        gpano(prefix="ns7", ProjectionType="Equirectangular", **BAND_TAGS),
        gpano(**crop_tags(0, 24, 256, 84, scale=24)),
        gpano(**{name: f"{count}.0" for name, count in BAND_TAGS.items()}),
        gpano(**BAND_TAGS) + b"\0\0 leftovers \xff",
        gpano(**BAND_TAGS).replace("é".encode(), b"\xe9"),
        gpano(FullPanoWidthPixels=256, CroppedAreaTopPixels=24),
        gpano(**BAND_TAGS, PosePitchDegrees="NaN", PoseRollDegrees="", PoseHeadingDegrees=90),
    ],
    ids=["elements", "prefix", "shrunk later", "decimals", "padding", "latin-1", "few tags", "no usable pose"],
)
def test_tags_as_writers_really_leave_them(xmp):
    panorama = read(tagged(BAND, xmp))
    assert (panorama.placement.crop, panorama.placement.size) == (BAND_CROP, (84, 256))
    assert np.array_equal(panorama.rgb[24:108], BAND)
    assert np.array_equal(np.flatnonzero(panorama.seen.any(axis=1)), np.arange(24, 108))


def test_a_strip_that_calls_its_own_height_the_full_one_straddles_the_horizon():
    tags = crop_tags(0, 0, 256, 84) | {"FullPanoHeightPixels": 84}
    assert read(tagged(BAND, gpano(**tags))).placement.crop == (0, 22 / 128, 1, 106 / 128)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(-255, 255), st.integers(0, 100), st.integers(16, 250), st.integers(16, 128))
def test_any_window_lands_where_it_was_cut_with_its_depth_and_normals(left, top, width, height):
    height = min(height, 128 - top)
    window = np.ix_(range(top, top + height), np.arange(left, left + width) % 256)
    inside = np.zeros(SIZE, bool)
    inside[window] = True
    photo = tagged(RGB[window], gpano(**crop_tags(left, top, width, height, scale=3)))
    panorama = read(photo, MILLIMETRES[window], NORMALS[window], "mm")
    assert np.array_equal(panorama.seen, inside)
    assert np.array_equal(panorama.rgb[window], RGB[window])
    assert np.allclose(panorama.depth, METRES * inside)
    assert np.array_equal(panorama.normals, np.where(inside[..., None], NORMALS, 128))


def test_a_crop_between_the_models_pixels_is_placed_exactly():
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None] * np.uint8([1, 1, 0]), (*SIZE, 3))
    panorama = read(tagged(np.array(ramp[21:110, 13:222]), gpano(**crop_tags(13, 21, 209, 89))), size=(16, 32))
    assert np.abs(panorama.rgb[8, 4:25, 0] - (8 * np.arange(4, 25) + 3.5)).max() <= 1.5  # A pixel is 8 levels.
    assert panorama.seen[2:14, 1:28].all()
    assert panorama.seen.sum() == 12 * 27


def test_a_whole_sphere_of_depth_goes_with_a_cropped_photo():
    assert np.allclose(read(tagged(BAND, gpano(**BAND_TAGS)), MILLIMETRES).depth, METRES)


def test_the_unseen_part_continues_the_picture():
    rgb = read(tagged(BAND, gpano(**BAND_TAGS))).rgb
    assert difference(rgb[23], rgb[24]) < 10
    assert difference(rgb[108], rgb[107]) < 10


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(-90, 90), st.integers(-180, 360))
def test_any_tilt_is_levelled_with_its_depth_and_normals(pitch, roll):
    matrix = pose(pitch, roll)
    vectors = np.where((NORMALS == 128).all(-1, keepdims=True), 0, NORMALS / 127.5 - 1)
    photo = tagged(tilted(RGB, matrix), gpano(PosePitchDegrees=f"{pitch},0", PoseRollDegrees=roll))
    panorama = read(photo, tilted(MILLIMETRES, matrix), tilted(vectors, matrix) @ matrix)
    assert panorama.seen is None
    assert np.allclose(panorama.placement.rotation, matrix, atol=1e-6)
    assert difference(panorama.rgb, RGB) < 2.5
    assert np.mean(np.abs(panorama.depth - METRES) < 0.1) > 0.93
    assert np.isin(np.rint(panorama.depth * 1000), MILLIMETRES).all()
    assert np.mean(np.abs(panorama.normals.astype(int) - NORMALS).max(-1) <= 2) > 0.93


def test_every_pixel_of_a_tilted_crop_is_seen_on_the_level_sphere():
    matrix = pose(20, -10)
    photo = tagged(tilted(RGB, matrix)[24:108], gpano(**BAND_TAGS, PosePitchDegrees=20, PoseRollDegrees=-10))
    panorama = read(photo)
    seen_from_the_camera = tilted(panorama.seen.repeat(4, 0).repeat(4, 1), matrix)
    assert seen_from_the_camera[4 * 24 : 4 * 108].all()
    assert not seen_from_the_camera[: 4 * 21].any()
    assert difference(panorama.rgb[panorama.seen], RGB[panorama.seen]) < 2.5


@pytest.mark.parametrize(
    ("xmp", "cause"),
    [
        (gpano(**crop_tags(0, 0, 256, 128)), "another shape"),
        (gpano(**crop_tags(0, 100, 256, 84)), "outside the sphere"),
        (gpano(**BAND_TAGS | {"FullPanoWidthPixels": 10**8, "FullPanoHeightPixels": 0}), "field of view"),
        (gpano(**BAND_TAGS, ProjectionType="cylindrical"), "cylindrical"),
        (gpano(**BAND_TAGS)[:-60], "XML"),
        (b'<!DOCTYPE a [<!ENTITY b "http://ns.google.com/photos/1.0/panorama/">]><a>&b;</a>', "XML"),
    ],
)
def test_a_strip_with_unusable_tags_is_refused(xmp, cause):
    reason = refusal("rgb", tagged(BAND, xmp))
    assert cause in reason
    assert "2:1" in reason


def test_a_strip_padded_to_a_whole_sphere_outgrows_its_tags():
    panorama = read(tagged(RGB, gpano(**BAND_TAGS)))
    assert np.array_equal(panorama.rgb, RGB)
    assert "another shape" in panorama.warnings[0]


def test_a_tagged_sphere_that_is_a_few_pixels_short_is_whole():
    photo = tagged(np.array(Image.fromarray(RGB).resize((1000, 498))), gpano(FullPanoWidthPixels=1000))
    assert read(photo).seen is None


def test_a_requests_pose_overrides_the_tags():
    photo = tagged(tilted(RGB, pose(25, -40)), gpano(PosePitchDegrees=3))
    panorama = read(photo, pose="25,320")
    assert (panorama.placement.pitch, panorama.placement.roll, panorama.placement.pose_source) == (25, -40, "request")
    assert difference(panorama.rgb, RGB) < 2.5
    assert np.array_equal(read(photo, pose="0,0").rgb, photo)


def test_pose_tags_count_even_when_they_say_level():
    assert read(tagged(RGB, gpano(PosePitchDegrees=0, PoseRollDegrees=0))).placement.pose_source == "tags"
    assert read(tagged(RGB, gpano(PoseHeadingDegrees=10))).placement.pose_source is None
