import numpy as np
import pytest

from inputs.saving import METRES, MILLIMETRES, NORMALS, RGB, SIZE, exr, npy, opencv, read, refusal, saved, tiff

MISSING = (NORMALS == 128).all(-1, keepdims=True)
VECTORS = np.where(MISSING, 0, NORMALS / 127.5 - 1).astype(np.float32)


@pytest.mark.parametrize(
    "normals",
    [
        lambda: saved(NORMALS),
        lambda: saved(np.dstack([NORMALS, np.full(SIZE, 255, np.uint8)])),
        lambda: opencv(NORMALS[..., ::-1].astype(np.uint16) * 257, ".png"),
        lambda: tiff(VECTORS, photometric="rgb"),
        lambda: opencv(VECTORS[..., ::-1], ".pfm"),
        lambda: npy(np.where(MISSING, np.nan, VECTORS)),
        lambda: exr({"RGB": VECTORS}),
        lambda: exr(
            {f"View.Normal.{axis}": VECTORS[..., i] for i, axis in enumerate("XYZ")} | {"View.Depth.Z": METRES}
        ),
        lambda: VECTORS.transpose(2, 0, 1),
        lambda: NORMALS.repeat(3, 0).repeat(3, 1),
    ],
)
def test_every_form_gives_the_same_bytes(normals):
    assert np.array_equal(read(normals=normals()).normals, NORMALS)


@pytest.mark.parametrize(
    ("normals", "cause"),
    [
        (lambda: saved(RGB), "unit vectors"),
        (lambda: np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8), "unit vectors"),
        (lambda: NORMALS.astype(np.float32), "unit vectors"),
        (lambda: NORMALS / 255, "unit vectors"),
        (lambda: np.full((*SIZE, 3), 128, np.uint8), "every pixel is missing"),
        (lambda: saved(MILLIMETRES), "1 channel"),
        (lambda: saved(NORMALS)[:500], "cut off"),
        (lambda: saved(NORMALS, "JPEG", quality=95)[:-800], "cut off"),
    ],
)
def test_what_are_not_normals_is_refused(normals, cause):
    assert cause in refusal("normals", normals=normals())
