import io
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile

from inputs import saving
from inputs.saving import METRES, MILLIMETRES, RGB, SIZE, difference, exif, opencv, read, refusal, saved, stored, tiff
from panoseg.inputs import Limits
from panoseg.inputs.photo import Photo

IMAGE = Image.fromarray(RGB)
WIDE = RGB.astype(np.uint16) * 257
NOISE = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LOSSLESS = {
    "png": lambda: saved(RGB),
    "png with opaque alpha": lambda: saved(IMAGE.convert("RGBA")),
    "png with even, partial alpha": lambda: saved(np.dstack([RGB, np.full(SIZE, 90, np.uint8)])),
    "16-bit png": lambda: opencv(WIDE[..., ::-1], ".png"),
    "png with an sRGB profile": lambda: saved(RGB, icc_profile=SRGB),
    "png with megabytes of metadata": lambda: saved(RGB, icc_profile=SRGB + bytes(3_000_000)),
    "png with a broken profile": lambda: saved(RGB, icc_profile=SRGB[:100]),
    "webp": lambda: saved(RGB, "WEBP", lossless=True, method=0),
    "tiff": lambda: saved(RGB, "TIFF", compression="tiff_lzw"),
    "big-endian 16-bit tiff": lambda: tiff(WIDE, byteorder=">", compression="zlib"),
    "16-bit tiff in planes": lambda: tiff(WIDE.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "bigtiff": lambda: tiff(RGB, bigtiff=True),
    "cmyk tiff": lambda: saved(IMAGE.convert("CMYK"), "TIFF"),
    "stream": lambda: io.BytesIO(saved(RGB)),
    "pillow image": lambda: IMAGE,
    "array": lambda: RGB,
    "16-bit array": lambda: WIDE,
    "float array": lambda: RGB / 255,
    "channels first": lambda: RGB.transpose(2, 0, 1)[None],
}
LOSSY = {
    "jpeg": lambda: saved(RGB, "JPEG", quality=95),
    "progressive jpeg": lambda: saved(RGB, "JPEG", quality=95, progressive=True),
    "cmyk jpeg": lambda: saved(IMAGE.convert("CMYK"), "JPEG", quality=95),
    "mpo": lambda: saved(RGB, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (32, 16))]),
    "jpeg with a trailer": lambda: saved(RGB, "JPEG", quality=95) + b"a motion photo's video" * 99,
    "palette png": lambda: saved(IMAGE.quantize(256)),
    "avif": lambda: saved(RGB, "AVIF", quality=90, speed=10),
    "sideways heic": lambda: Path(__file__).with_name("room_sideways.heic").read_bytes(),
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_photo_of_the_models_size_passes_through_exactly(form):
    panorama = read(LOSSLESS[form]())
    assert np.array_equal(panorama.rgb, RGB)
    assert (panorama.placement.size, panorama.seen, panorama.warnings) == (SIZE, None, ())


@pytest.mark.parametrize("form", LOSSY)
def test_lossy_formats_give_the_same_picture(form):
    assert difference(read(LOSSY[form]()).rgb, RGB) < 2.5


def test_content_decides_and_not_the_name(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(saved(RGB))
    assert np.array_equal(read(path).rgb, RGB)
    assert np.array_equal(read(str(path)).rgb, RGB)


def test_a_pipe_is_read():
    reader, writer = os.pipe()
    with os.fdopen(writer, "wb") as stream:
        stream.write(saved(RGB[:16, :32]))
    with os.fdopen(reader, "rb") as stream:
        assert read(stream).placement.size == (16, 32)


@pytest.mark.parametrize(
    "save",
    [
        saved,
        lambda grey: saved(Image.fromarray(grey).convert("LA")),
        lambda grey: saved(grey.astype(np.uint16) * 257),
        lambda grey: tiff(grey.astype(np.uint16) * 257, byteorder=">"),
        lambda grey: tiff((~grey).astype(np.uint16) * 257, photometric="miniswhite"),
    ],
)
def test_a_grey_photo_is_not_taken_for_depth(save):
    grey = np.array(IMAGE.convert("L"))
    assert np.array_equal(read(save(grey)).rgb, np.dstack([grey] * 3))


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_is_a_photo(level):
    assert (read(np.full((*SIZE, 3), level, np.uint8)).rgb == level).all()


@pytest.mark.parametrize(
    "depth",
    [
        lambda: saved(MILLIMETRES),
        lambda: saved(MILLIMETRES * 4),
        lambda: saved(np.where(MILLIMETRES, MILLIMETRES // 2, 65535).astype(np.uint16)),
        lambda: saved((METRES / METRES.max() * 65000).astype(np.uint16)),
        lambda: saved((METRES / METRES.max() * 250).astype(np.uint8)),
        lambda: opencv(np.dstack([MILLIMETRES] * 3), ".png"),
        lambda: tiff(MILLIMETRES),
        lambda: tiff(METRES),
        lambda: saving.exr({"Z": METRES}),
        lambda: saving.npy(METRES),
        lambda: METRES,
        lambda: MILLIMETRES,
    ],
)
def test_a_depth_map_sent_as_the_photo_is_refused(depth):
    assert "depth" in refusal("rgb", depth())


def test_a_colour_profile_is_applied():
    red_and_blue_swapped = SRGB.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    panorama = read(saved(NOISE[..., ::-1], icc_profile=red_and_blue_swapped))
    assert difference(panorama.rgb, NOISE) < 1
    assert difference(panorama.photo(SIZE), NOISE) < 1


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_exif_orientation_is_applied_once(format, orientation):
    quick = {"AVIF": {"speed": 10}, "WEBP": {"method": 0}}.get(format, {})
    file = saved(stored(RGB, orientation), format, exif=exif(orientation), **quick)
    for source in (file, Image.open(io.BytesIO(file))):
        panorama = read(source)
        assert panorama.placement.size == SIZE
        assert difference(panorama.rgb, RGB) < 3
        assert difference(panorama.photo(SIZE), RGB) < 3


@pytest.mark.parametrize("tags", [exif(0), exif(9), exif(65535), b"Exif\0\0not a TIFF header"])
def test_an_invalid_orientation_means_upright(tags):
    assert difference(read(saved(RGB, "JPEG", exif=tags)).rgb, RGB) < 3


@pytest.mark.parametrize("width", [196, 200, 204])
def test_shapes_within_two_percent_are_accepted(width):
    assert read(np.array(IMAGE.resize((width, 100)))).placement.size == (100, width)


@pytest.mark.parametrize("width", [195, 205, 133, 50])
def test_other_shapes_are_refused(width):
    reason = refusal("rgb", np.array(IMAGE.resize((width, 100))))
    assert f"{width} x 100" in reason
    assert "2:1" in reason


def test_resizing_is_lanczos_and_wraps_at_the_seam():
    thrice_round = Image.fromarray(np.tile(NOISE, (1, 3, 1))).resize((3 * 128, 64), Image.Resampling.LANCZOS)
    half = read(NOISE, size=(64, 128)).rgb
    assert np.abs(half.astype(int) - np.array(thrice_round)[:, 128:256])[3:-3].max() <= 1
    quarter = read(NOISE, size=(32, 64)).rgb
    assert np.array_equal(read(np.roll(NOISE, 40, axis=1), size=(32, 64)).rgb, np.roll(quarter, 10, axis=1))
    assert difference(read(size=(32, 64)).rgb, np.array(IMAGE.resize((64, 32), Image.Resampling.LANCZOS))) < 1


@pytest.mark.parametrize("form", [*LOSSY, "png", "16-bit array"])
def test_the_full_size_photo_is_what_the_model_saw_and_is_the_callers_own(form):
    panorama = read((LOSSLESS | LOSSY)[form]())
    panorama.photo(SIZE)[:] = 0
    assert np.array_equal(panorama.photo(SIZE), panorama.rgb)
    assert panorama.photo(SIZE).flags.c_contiguous


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_a_large_photo_is_reduced_early_and_keeps_its_own_grid(format):
    large = IMAGE.resize((4098, 2049), Image.Resampling.NEAREST).transpose(Image.Transpose.ROTATE_90)
    file = saved(large, format, exif=exif(6))
    assert Photo(file, Limits()).decode(512).pixels.shape[1] < 1024
    panorama = read(file)
    assert panorama.placement.size == (2049, 4098)
    assert difference(panorama.rgb, RGB) < 2
    assert panorama.photo((300, 600)).shape == (300, 600, 3)


@pytest.mark.parametrize("scale", [1, 2])
def test_transparent_pixels_have_no_picture_and_their_colour_stays_hidden(scale):
    rgba = np.dstack([RGB, np.full(SIZE, 255, np.uint8)]).repeat(scale, 0).repeat(scale, 1)
    rgba[100 * scale :] = (0, 255, 0, 0)
    panorama = read(saved(rgba))
    assert panorama.seen[:100].all()
    assert not panorama.seen[100:].any()
    assert difference(panorama.rgb[:100], RGB[:100]) < 1
    assert difference(panorama.rgb[99:103], RGB[99:103]) < 20
    assert not panorama.photo(SIZE)[104:].any()


def test_a_palettes_transparent_colour_has_no_picture():
    image = IMAGE.quantize(200)
    image = image.point(lambda index: index or 1)
    image.paste(0, (0, 0, 256, 10))
    assert read(saved(image, transparency=0)).seen.sum() == 118 * 256


def test_a_wholly_transparent_photo_is_refused():
    assert "transparent" in refusal("rgb", np.dstack([RGB, np.zeros(SIZE, np.uint8)]))


@pytest.mark.parametrize(
    "form", ["png", "webp", "tiff", "bigtiff", "jpeg", "progressive jpeg", "avif", "sideways heic"]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_off_photo_is_refused_whatever_the_host_program_set(form, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    file = (LOSSLESS | LOSSY)[form]()
    for share in (0.02, 0.5, 0.9):
        assert "cut off" in refusal("rgb", file[: int(share * len(file))])
    assert ImageFile.LOAD_TRUNCATED_IMAGES is True


def test_what_is_no_photo_is_refused(tmp_path):
    assert "empty" in refusal("rgb", b"")
    assert "No such file" in refusal("rgb", tmp_path / "absent.jpg")
    assert "JPEG, PNG" in refusal("rgb", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 200 100\n")
    assert "give a path" in refusal("rgb", 7)
    assert "give a path" in refusal("rgb", io.StringIO("text"))
    assert "not an image" in refusal("rgb", np.zeros((0, 0, 3), np.uint8))
    assert "float64" in refusal("rgb", RGB.astype(float))


def test_the_overlays_photo_outlives_the_callers_buffer():
    frame = RGB.copy()
    panorama = read(frame)
    frame[:] = 0
    assert np.array_equal(panorama.photo(SIZE), RGB)


def test_pillows_own_pixel_limit_is_neither_used_nor_lost_among_threads(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with ThreadPoolExecutor(4) as pool:
        panoramas = list(pool.map(read, [saved(RGB, "TIFF"), saved(RGB)] * 12))
    assert all(np.array_equal(panorama.rgb, RGB) for panorama in panoramas)
    assert Image.MAX_IMAGE_PIXELS == 100
