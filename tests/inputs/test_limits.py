"""Files past a limit, and files that are damaged anywhere."""

import io
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inputs.saving import METRES, MILLIMETRES, NORMALS, RGB, crop_tags, exif, exr, gpano, npy, read, saved, tagged, tiff
from panoseg import InputError, InputTooLargeError
from panoseg.inputs import Limits, decoded_bytes

SMALL = np.s_[::4, ::4]
TAGS = crop_tags(0, 0, 256, 128) | {"PosePitchDegrees": 5, "PoseRollDegrees": -3}
FILES = [
    *(("rgb", saved(RGB[SMALL], form, xmp=gpano(**TAGS), exif=exif(1))) for form in ("JPEG", "WEBP", "AVIF")),
    *(("rgb", saved(RGB[SMALL], form)) for form in ("PNG", "TIFF")),
    ("depth", saved(MILLIMETRES[SMALL])),
    ("depth", saved(METRES[SMALL], "PPM")),
    ("depth", tiff(METRES[SMALL])),
    ("depth", npy(METRES[SMALL])),
    ("depth", exr({"Z": METRES[SMALL]})),
    ("normals", saved(NORMALS[SMALL])),
    ("normals", npy(NORMALS[SMALL] / 127.5 - 1)),
]


def png_header(width, height):
    file = saved(MILLIMETRES[SMALL])
    chunk = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + file[33:]


def bombs(width=40_000, height=20_000):
    """Small files whose headers claim 800 megapixels."""
    tiff_file = tiff(MILLIMETRES[SMALL])
    for tag, old, new in ((256, 64, width), (257, 32, height)):
        tiff_file = tiff_file.replace(struct.pack("<HHII", tag, 4, 1, old), struct.pack("<HHII", tag, 4, 1, new))
    npy_file = io.BytesIO()
    np.lib.format.write_array_header_1_0(npy_file, {"descr": "<f8", "fortran_order": False, "shape": (height, width)})
    jpeg = saved(RGB[SMALL], "JPEG")
    return {
        "rgb.jpg": jpeg.replace(struct.pack(">BHH", 8, 32, 64), struct.pack(">BHH", 8, height, width), 1),
        "rgb.png": png_header(width, height),
        "rgb.tif": tiff_file,
        "depth.png": png_header(width, height),
        "depth.tif": tiff_file,
        "depth.pfm": b"PF\n%d %d\n-1.0\n" % (width, height),
        "depth.npy": npy_file.getvalue(),
        "depth.exr": exr({"Z": METRES[SMALL]}).replace(
            struct.pack("<4i", 0, 0, 63, 31), struct.pack("<4i", 0, 0, width - 1, height - 1)
        ),
        "normals.png": png_header(width, height),
    }


UNDER_A_CAP = """
import resource, sys, time
from pathlib import Path
import numpy, psutil, OpenEXR, pi_heif, PIL.Image
from panoseg.inputs import read_panorama

PIL.Image.init()
photo = numpy.full((8, 16, 3), (1, 2, 3), "uint8")
cap = psutil.Process().memory_info().vms + 100_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(Path(sys.argv[1]).iterdir()):
    started = time.process_time()
    try:
        read_panorama(**{"rgb": photo, path.stem: path}, size=(8, 16))
    except Exception as error:
        print(path.name, type(error).__name__, time.process_time() - started, error, sep="|")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_files_past_a_limit_are_refused_at_once_under_a_memory_cap(tmp_path):
    for name, content in bombs().items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "rgb.long").open("wb") as sparse:
        sparse.truncate(10**10)
    child = subprocess.run([sys.executable, "-c", UNDER_A_CAP, tmp_path], capture_output=True, text=True, check=True)
    outcomes = [line.split("|") for line in child.stdout.splitlines()]
    assert len(outcomes) == len(bombs()) + 1
    for name, error, cpu_seconds, message in outcomes:
        assert (name, error) == (name, "InputTooLargeError")
        assert message.startswith(name.partition(".")[0])
        assert "over the limit of 256" in message
        assert float(cpu_seconds) < 1


@pytest.mark.parametrize(("field", "source"), [*FILES, ("rgb", RGB[SMALL]), ("depth", Image.fromarray(METRES[SMALL]))])
def test_the_pixel_limit_is_settable_and_exact(field, source):
    inputs = {"rgb": RGB[::8, ::8], field: source, "depth_unit": "m"}
    assert read(**inputs, limits=Limits(megapixels=2048.5e-6)).rgb.any()
    with pytest.raises(InputTooLargeError, match=f"{field}: it has 2,048 pixels"):
        read(**inputs, limits=Limits(megapixels=2047e-6))


@pytest.mark.parametrize("wrap", [bytes, io.BytesIO])
def test_the_size_limit_is_settable(wrap):
    with pytest.raises(InputTooLargeError, match=r"depth: .* 0\.1 MB"):
        read(RGB, wrap(npy(METRES)), limits=Limits(megabytes=0.1))


def assert_usable(panorama):
    assert (panorama.rgb.shape, panorama.rgb.dtype) == ((32, 64, 3), np.uint8)
    assert panorama.depth is None or (np.isfinite(panorama.depth).all() and panorama.depth.min() >= 0)
    assert panorama.depth_summary is None or np.isfinite(panorama.depth_summary.median_m)


@pytest.mark.parametrize("index", range(len(FILES)))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_is_read_or_refused_and_never_crashes(index):
    field, file = FILES[index]
    random = np.random.default_rng(index)
    refused = 0
    for _ in range(60):
        damaged = np.frombuffer(file, np.uint8).copy()
        places = random.integers(0, min(len(file), random.choice([40, 400, 10**6])), random.integers(1, 9))
        damaged[places] = random.integers(0, 256, len(places))
        try:
            inputs = {"rgb": RGB[SMALL], field: damaged.tobytes()}
            assert_usable(read(**inputs, size=(32, 64), limits=Limits(megapixels=1)))
        except InputError:
            refused += 1
    assert refused


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.dictionaries(
        st.sampled_from(sorted(TAGS)), st.integers(-300, 300) | st.floats() | st.text("0e1,-x", max_size=4)
    ),
    st.integers(1, 128),
    st.integers(1, 256),
)
def test_any_tags_on_any_shape_are_placed_or_refused(tags, height, width):
    photo = tagged(RGB[:height, :width], gpano(**crop_tags(0, 0, width, height) | tags))
    with suppress(InputError):
        assert_usable(read(photo, MILLIMETRES[:height, :width], depth_unit="mm", size=(32, 64)))


@pytest.mark.parametrize(("field", "file"), FILES)
def test_an_uploads_memory_is_estimated_from_its_header_alone(field, file):
    inputs = {"rgb": RGB[::16, ::16], field: file}
    nothing = decoded_bytes(RGB[:1, :2], size=(32, 64)).bytes
    footprint = decoded_bytes(**inputs, size=(32, 64))
    assert footprint.pixels == (2048 if field == "rgb" else 128)
    assert 2048 * 6 < footprint.bytes - nothing < 2048 * 100


def test_a_large_jpeg_takes_less_to_read_than_to_show_and_a_bomb_is_refused():
    files = bombs(16_000, 8_000)
    jpeg, png = decoded_bytes(files["rgb.jpg"]), decoded_bytes(files["rgb.png"])
    assert jpeg.pixels == png.pixels == 128_000_000
    assert jpeg.bytes < jpeg.photo_bytes < png.bytes
    with pytest.raises(InputTooLargeError, match="depth"):
        decoded_bytes(RGB, bombs()["depth.exr"])
