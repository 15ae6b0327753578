import io
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from inputs.saving import (
    METRES,
    MILLIMETRES,
    NORMALS,
    RGB,
    SIZE,
    exif,
    exr,
    npy,
    opencv,
    read,
    refusal,
    saved,
    stored,
    tiff,
)

THREE_MM, THREE_M = np.dstack([MILLIMETRES] * 3), np.dstack([METRES] * 3)
ONES = np.ones(SIZE, np.float32)


def windows(left, top, right, bottom):
    corners = {"dataWindow": ((left, top), (right, bottom)), "displayWindow": ((0, 0), (255, 127))}
    return {name: tuple(np.int32(corner) for corner in pair) for name, pair in corners.items()}


def exr_parts(**parts):
    stream = io.BytesIO()
    OpenEXR.File(
        [
            OpenEXR.Part({}, {key: np.array(plane) for key, plane in planes.items()}, name)
            for name, planes in parts.items()
        ]
    ).write(stream)
    return stream.getvalue()


FORMS = {
    "png": lambda: saved(MILLIMETRES),
    "png, three channels": lambda: opencv(THREE_MM, ".png"),
    "png, with alpha": lambda: opencv(np.dstack([THREE_MM, np.full(SIZE, 65535, np.uint16)]), ".png"),
    "tiff": lambda: saved(MILLIMETRES, "TIFF", compression="tiff_lzw"),
    "tiff, big-endian": lambda: tiff(MILLIMETRES, byteorder=">"),
    "tiff, 32-bit integers": lambda: tiff(MILLIMETRES.astype(np.int32)),
    "tiff, three channels": lambda: tiff(THREE_MM, photometric="rgb"),
    "tiff, float": lambda: tiff(METRES, tile=(64, 64)),
    "tiff, float, big-endian and compressed": lambda: tiff(METRES, byteorder=">", compression="zlib"),
    "tiff, float, three channels": lambda: tiff(THREE_M, photometric="rgb"),
    "tiff, float, three planes": lambda: tiff(np.stack([METRES] * 3), photometric="rgb", planarconfig="separate"),
    "tiff, half": lambda: tiff(METRES.astype(np.float16)),
    "tiff, double": lambda: tiff(METRES.astype(float)),
    "bigtiff": lambda: tiff(METRES, bigtiff=True),
    "bigtiff, big-endian": lambda: tiff(METRES, bigtiff=True, byteorder=">"),
    "exr": lambda: exr({"Y": METRES}),
    "exr, half": lambda: exr({"Z": METRES.astype(np.float16)}),
    "exr, rgba": lambda: exr({"R": METRES, "G": METRES, "B": METRES, "A": ONES}),
    "exr, xyz": lambda: exr({"X": METRES, "Y": METRES, "Z": METRES}),
    "exr, beside colour": lambda: exr({"R": ONES, "G": ONES, "B": ONES, "Z": METRES}),
    "exr, layers": lambda: exr({"View.Combined.R": ONES, "View.Depth.Z": METRES, "View.Normal.Z": ONES}),
    "exr, in red alone": lambda: exr({"R": METRES, "G": 0 * ONES, "B": 0 * ONES, "A": ONES}),
    "exr, beside normals": lambda: exr({"N.X": ONES, "N.Y": ONES, "N.Z": ONES, "Z": METRES}),
    "exr, beside positions": lambda: exr({"P.X": ONES, "P.Y": ONES, "P.Z": ONES, "depth.V": METRES}),
    "exr, beside denoising depth": lambda: exr({"View.Denoising Depth.Z": ONES, "View.Depth.Z": METRES}),
    "exr, mist in a later part": lambda: exr_parts(depth={"Z": METRES}, mist={"Z": ONES}),
    "exr, mist in an earlier part": lambda: exr_parts(mist={"Z": ONES}, picture={"Z": METRES}),
    "exr, with overscan": lambda: exr({"Z": np.pad(METRES, 5, "edge")}, **windows(-5, -5, 260, 132)),
    "pfm": lambda: saved(METRES, "PPM"),
    "pfm, three channels": lambda: opencv(THREE_M, ".pfm"),
    "pfm, big-endian": lambda: b"Pf\n256 128\n1.0\n" + METRES[::-1].astype(">f4").tobytes(),
    "npy": lambda: npy(METRES),
    "npy, integers": lambda: npy(MILLIMETRES.astype(np.int64)),
    "npy, big-endian in fortran order": lambda: npy(np.asfortranarray(METRES.astype(">f8"))),
    "npy, from a network": lambda: npy(METRES[None, None].astype(np.float16)),
    "array": lambda: METRES[..., None],
    "masked array": lambda: np.ma.masked_equal(np.where(METRES, METRES, 7), 7),
    "pillow image": lambda: Image.open(io.BytesIO(saved(MILLIMETRES))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_metres(form):
    panorama = read(RGB, FORMS[form]())
    assert panorama.depth.dtype == np.float32
    assert np.allclose(panorama.depth, METRES, rtol=1e-3)
    assert panorama.depth_summary.median_m == pytest.approx(np.median(METRES[METRES > 0]), rel=1e-3)
    assert panorama.depth_summary.valid == np.mean(METRES > 0)


def test_an_exr_that_stores_a_part_of_its_picture_has_no_depth_elsewhere():
    expected = np.zeros(SIZE)
    expected[20:, 40:200] = METRES[20:, 40:200]
    assert np.allclose(read(RGB, exr({"Z": METRES[20:, 40:200]}, **windows(40, 20, 199, 127))).depth, expected)


def test_a_renderers_normals_are_found_beside_its_denoising_normals():
    vectors = np.where((NORMALS == 128).all(-1, keepdims=True), 0, NORMALS / 127.5 - 1).astype(np.float32)
    layers = {f"View.Denoising Normal.{axis}": ONES for axis in "XYZ"} | {"View.Depth.Z": METRES}
    file = exr(layers | {f"View.Normal.{axis}": vectors[..., index] for index, axis in enumerate("XYZ")})
    panorama = read(RGB, file, file)
    assert np.allclose(panorama.depth, METRES)
    assert np.array_equal(panorama.normals, NORMALS)


def test_lossy_exr_still_has_equal_channels():
    half = METRES.astype(np.float16)
    depth = read(RGB, exr({"R": half, "G": half, "B": half}, OpenEXR.DWAA_COMPRESSION)).depth
    assert np.median(np.abs(depth - METRES)) < 0.02


@pytest.mark.parametrize(
    ("dtype", "marker"),
    [
        (np.uint16, 0),
        (np.uint16, 65535),
        (np.int16, -1),
        (np.uint32, 2**32 - 1),
        (np.float16, 65504),
        *((np.float32, marker) for marker in (0, -1, np.nan, np.inf, -np.inf, 65535, 1000, 1e10, 3.4e38)),
        (np.float64, 1e300),
    ],
)
@pytest.mark.parametrize("size", [SIZE, (50, 100), (300, 600)])
def test_missing_values_never_bleed(dtype, marker, size):
    values = (METRES if np.dtype(dtype).kind == "f" else MILLIMETRES).astype(dtype)
    values[:70:2] = marker
    expected = METRES.copy()
    expected[:70:2] = 0
    panorama = read(RGB, values, size=size)
    nearest = np.ix_(*(((np.arange(new) + 0.5) / new * old).astype(int) for new, old in zip(size, SIZE, strict=True)))
    assert np.allclose(panorama.depth, expected[nearest], rtol=1e-3)
    assert panorama.depth_summary.valid == np.mean(expected > 0)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_depth_and_normals_follow_the_photos_orientation(orientation):
    photo = saved(stored(RGB, orientation), exif=exif(orientation))
    signs = {2: (-1, 1, 1), 3: (-1, 1, -1), 4: (1, 1, -1)}.get(orientation, 1)
    panorama = read(photo, stored(MILLIMETRES, orientation), (stored(NORMALS, orientation) / 127.5 - 1) * signs)
    assert np.allclose(panorama.depth, METRES)
    assert np.array_equal(panorama.normals, NORMALS)
    assert len(panorama.warnings) == (2 if orientation < 5 else 0)


def test_upright_depth_goes_with_a_sideways_photo():
    assert np.allclose(read(saved(stored(RGB, 6), exif=exif(6)), MILLIMETRES).depth, METRES)


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_depth_with_its_own_orientation_is_turned_once(format, orientation):
    photo = saved(stored(RGB, orientation), exif=exif(orientation))
    depth = saved(stored(MILLIMETRES, orientation), format, exif=exif(orientation))
    assert np.allclose(read(photo, depth).depth, METRES)


@pytest.mark.parametrize(
    ("depth", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"plain text", "PNG, TIFF, EXR, PFM or NPY"),
        (lambda: saved((METRES * 50).astype(np.uint8)), "8-bit"),
        (lambda: saved((METRES * 50).astype(np.uint8), "JPEG"), "8-bit"),
        (lambda: saved(np.dstack([METRES * 50] * 3).astype(np.uint8)), "8-bit"),
        (lambda: saved(RGB), "colour-mapped"),
        (lambda: saved(Image.fromarray(RGB).quantize()), "colour-mapped"),
        (lambda: opencv(RGB.astype(np.uint16) * 257, ".png"), "colour-mapped"),
        (lambda: saved(np.zeros(SIZE, np.uint16)), "no valid pixel"),
        (lambda: saved(np.full(SIZE, 65535, np.uint16)), "no valid pixel"),
        (lambda: npy(np.full(SIZE, np.nan)), "no valid pixel"),
        (lambda: npy(METRES.ravel()), "not an image"),
        (lambda: npy(METRES.astype(complex)), "not an image"),
        (lambda: exr({"first": METRES, "second": METRES}), "first, second"),
        (lambda: exr({"View.Mist.Z": METRES}), "View.Mist.Z"),
        (lambda: b"PK\3\4 and the rest of an NPZ file", "ZIP"),
        (lambda: MILLIMETRES[:, :170], "170 x 128"),
    ],
)
def test_what_is_not_depth_is_refused_with_its_cause(depth, cause):
    assert cause in refusal("depth", RGB, depth())


@pytest.mark.parametrize("form", ["png", "tiff", "tiff, big-endian", "tiff, float", "exr", "pfm", "npy"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_cut_off_depth_is_refused(form):
    file = FORMS[form]()
    for length in (12, len(file) // 2, len(file) * 9 // 10):
        assert "cut off" in refusal("depth", RGB, file[:length])


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    assert "pickled" in refusal("depth", RGB, npy(np.array([[Trap()]])))
    assert not (tmp_path / "ran").exists()
