"""Decoding depth maps and normals with every bit kept, which Pillow does not do for 16-bit or float colour.

No library reads all these formats, so a table gives each to its own. Each reader checks the header's size first.
"""

import io
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from panoseg.errors import InputError
from panoseg.inputs.exr import exr_size, read_exr
from panoseg.inputs.orientation import UPRIGHT, orientation_of, upright, valid_orientation
from panoseg.inputs.signatures import refuse_other_kind
from panoseg.inputs.source import Array, Limits, Source, channels_last, decoding, read_bytes

_FORMAT_NAMES = "a PNG, TIFF, EXR, PFM or NPY file"


@dataclass(frozen=True)
class Raster:
    values: Array
    """[H, W, C], in the file's own number type."""
    turned: bool = False
    """Whether the file had an orientation of its own, which has been applied."""


@dataclass(frozen=True)
class Header:
    """What a map will take to decode, known before any pixel is."""

    pixels: int
    """As the limit counts them."""
    bytes: int
    """Of the decoded values."""
    decode: Callable[[], Raster]


def read_raster(field: str, source: Source, limits: Limits) -> Raster:
    header = read_header(field, source, limits)
    with decoding(field, _FORMAT_NAMES):
        raster = header.decode()
    values = channels_last(field, raster.values)
    limits.check_pixels(field, values.shape[0] * values.shape[1])
    return Raster(values, raster.turned)


def read_header(field: str, source: Source, limits: Limits) -> Header:
    """The header of a map that is within the limits."""
    if isinstance(source, np.ndarray):
        pixels = math.prod(sorted(source.shape)[-2:])
        header = Header(pixels, source.nbytes, lambda: Raster(np.asarray(np.ma.filled(source, 0))))
    elif isinstance(source, Image.Image):
        pixels = source.width * source.height
        header = Header(pixels, 4 * pixels, lambda: _turned(np.asarray(source), orientation_of(source)))
    else:
        data = read_bytes(field, source, limits)
        reader = next((reader for starts, reader in _READERS if data.startswith(starts)), _picture)
        with decoding(field, _FORMAT_NAMES):
            header = reader(field, data)
    limits.check_pixels(field, header.pixels)
    return header


def _picture(field: str, data: bytes) -> Header:
    refuse_other_kind(field, data)
    image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP"))

    def decode() -> Raster:
        image.verify()
        # Without the first test, Pillow would decode a whole PNG in search of EXIF.
        return _turned(_opencv(data), orientation_of(image) if "exif" in image.info else UPRIGHT)

    pixels = image.width * image.height
    return Header(pixels, pixels * (2 if image.mode in ("L", "I;16") else 8), decode)


def _tiff(field: str, data: bytes) -> Header:
    import tifffile

    page = tifffile.TiffFile(io.BytesIO(data)).pages.first

    def decode() -> Raster:
        if max(map(operator.add, page.dataoffsets, page.databytecounts, strict=True)) > len(data):
            raise EOFError
        values = channels_last(field, page.asarray(maxworkers=1))
        return _turned(values, valid_orientation(page.tags.valueof(ExifTags.Base.Orientation)))

    # A tile may be larger than its image, and each four channels count as an image.
    pixels = max(page.imagewidth, page.tilewidth) * max(page.imagelength, page.tilelength)
    pixels *= max(page.imagedepth, page.tiledepth)
    samples = page.samplesperpixel
    return Header(pixels * math.ceil(samples / 4), pixels * samples * np.dtype(page.dtype).itemsize, decode)


def _pfm(field: str, data: bytes) -> Header:
    kind, width, height, *_ = data[:64].split()
    pixels = int(width) * int(height)
    return Header(pixels, pixels * (12 if kind == b"PF" else 4), lambda: Raster(_opencv(data)))


def _npy(field: str, data: bytes) -> Header:
    stream = io.BytesIO(data)
    npy = np.lib.format
    read_array_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_array_header(stream)
    if dtype.hasobject:
        raise InputError(field, "the NPY file holds pickled objects, which are never loaded; save an array of numbers")

    def decode() -> Raster:
        values = np.frombuffer(data, dtype, math.prod(shape), offset=stream.tell())
        return Raster(values.reshape(shape, order="F" if fortran_order else "C"))

    return Header(math.prod(sorted(shape)[-2:]), math.prod(shape) * dtype.itemsize, decode)


def _exr(field: str, data: bytes) -> Header:
    return Header(*exr_size(field, data), lambda: Raster(read_exr(field, data)))


def _opencv(data: bytes) -> Array:
    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise EOFError
    return values[..., 2::-1] if values.ndim == 3 and values.shape[2] >= 3 else values


def _turned(values: Array, orientation: int) -> Raster:
    return Raster(upright(values, orientation), turned=orientation != UPRIGHT)


_READERS: list[tuple[tuple[bytes, ...], Callable[[str, bytes], Header]]] = [
    (tuple(TiffImagePlugin.PREFIXES), _tiff),
    ((b"Pf", b"PF"), _pfm),
    ((np.lib.format.MAGIC_PREFIX,), _npy),
    ((b"v/1\x01",), _exr),
]
