"""Decoding a photo, at no more than the size that is needed."""

import io
import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from panoseg.errors import InputError
from panoseg.inputs.colour import eight_bit, srgb_transform, to_srgb
from panoseg.inputs.filters import resized
from panoseg.inputs.orientation import UPRIGHT, is_sideways, orientation_of, upright
from panoseg.inputs.signatures import refuse_other_kind
from panoseg.inputs.source import Array, Limits, Size, Source, channels_last, decoding, read_bytes

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF")  # Pillow's JPEG reader takes MPO too.
_JPEG_FORMATS = ("JPEG", "MPO")
_FORMAT_NAMES = "a JPEG, PNG, WebP, TIFF, AVIF or HEIC photo (a depth map goes in depth)"
DEPTH_AS_PHOTO = "this looks like a depth map, not a photo; send it as depth, and the photo as rgb"
# The start of a JPEG scan that holds only one or two of the colour components.
_PARTIAL_SCAN = re.compile(rb"\xff\xda\x00(\x08\x01|\x0a\x02)")
_STRIP_PIXELS = 2**18


@dataclass(frozen=True)
class Decoded:
    pixels: Array
    """uint8 sRGB [h, w, 3], or [h, w, 4] if some are transparent; upright, and perhaps reduced."""
    size: Size
    """The full size, upright."""
    orientation: int
    xmp: bytes | str | None
    sixteen_bit: bool


class Photo:
    """Keeps a photo as it came, which for a file is far smaller than its pixels, and decodes it on demand."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self._limits = limits
        self._content: bytes | Image.Image
        self._sixteen_bit = False
        # Copies, since the caller may reuse its buffer before an overlay is drawn.
        if isinstance(source, np.ndarray):
            self._content = _from_array(source, limits)
            self._sixteen_bit = source.dtype.kind == "u" and source.itemsize == 2
        elif isinstance(source, Image.Image):
            limits.check_pixels("rgb", source.width * source.height)
            self._sixteen_bit = _is_sixteen_bit(source)
            with decoding("rgb", _FORMAT_NAMES):
                self._content = source.copy()
        else:
            self._content = read_bytes("rgb", source, limits)
            refuse_other_kind("rgb", self._content)

    def open(self) -> Image.Image:
        """The photo with only its header read, if that is within the limits."""
        image = self._content
        if isinstance(image, bytes):
            _register_heif()
            with decoding("rgb", _FORMAT_NAMES):
                image = Image.open(io.BytesIO(image), formats=_FORMATS)
        self._limits.check_pixels("rgb", image.width * image.height)
        return image

    def decode(self, longest: int) -> Decoded:
        """The photo, reduced cheaply (by JPEG's scaled DCT, then a box filter) to no less than `longest` pixels."""
        image = self.open()
        with decoding("rgb", _FORMAT_NAMES):
            if image.mode in ("I", "F"):
                raise InputError("rgb", DEPTH_AS_PHOTO)
            if not image.width * image.height:
                raise InputError("rgb", "the image is empty")
            sixteen_bit = self._sixteen_bit or _is_sixteen_bit(image)

            width, height = image.size
            drafted = _draft(image, longest)
            orientation = orientation_of(image)
            image.load()
            if not drafted:
                width, height = image.size
            to_apply = UPRIGHT if image.format == "TIFF" else orientation  # Pillow turns a TIFF as it loads it.

            reduced = eight_bit(image)
            if (factor := max(image.size) // longest) > 1:
                reduced = reduced.reduce(factor)
            pixels = upright(_to_array(to_srgb(reduced, image.info.get("icc_profile"))), to_apply)
        size = (width, height) if is_sideways(to_apply) else (height, width)
        return Decoded(pixels, size, orientation, image.info.get("xmp"), sixteen_bit)

    def shown(self, size: Size) -> Array:
        """The photo as a viewer shows it at `size`, uint8 [h, w, 3], and black where it is transparent."""
        image = self.open()
        if 2 * max(size) > max(image.size) and isinstance(self._content, bytes) and self._is_plain_jpeg(image):
            import imagecodecs

            with decoding("rgb", _FORMAT_NAMES):  # Unlike Pillow, this decodes straight into an array.
                pixels = upright(imagecodecs.jpeg8_decode(self._content, outcolorspace="RGB"), orientation_of(image))
        else:
            pixels = self.decode(max(size)).pixels
        if pixels.shape[2] == 4:
            pixels = pixels[..., :3] * (pixels[..., 3:] > 0)
        return np.ascontiguousarray(pixels) if pixels.shape[:2] == size else resized(pixels, size)

    def peak_bytes(self, longest: int) -> tuple[int, int]:
        """From the header, upper estimates of the memory that `decode(longest)` takes, and `shown` at any size."""
        image = self.open()
        pixels = image.width * image.height
        # Pillow's picture, a copy for each conversion, and the array.
        working = 24 if image.has_transparency_data else 12 if image.mode == "RGB" else 16
        codec = 0 if image.format == "PNG" else 12 * pixels
        if image.format in _JPEG_FORMATS and isinstance(self._content, bytes):
            # A JPEG in several scans keeps every coefficient, even when it is decoded at a smaller size.
            several = image.info.get("progressive") or image.mode != "RGB" or _PARTIAL_SCAN.search(self._content)
            codec = 2 * len(image.mode) * pixels if several else 0
        whole = (7 if self._is_plain_jpeg(image) else working) * pixels
        _draft(image, longest)
        return codec + working * image.width * image.height, codec + whole

    def _is_plain_jpeg(self, image: Image.Image) -> bool:
        plain = image.format in _JPEG_FORMATS and image.mode == "RGB"
        return plain and srgb_transform(image, image.info.get("icc_profile")) is None


def _draft(image: Image.Image, longest: int) -> bool:
    """Have a JPEG that is not loaded yet decoded at a half, a quarter or an eighth of its size, if that is enough."""
    scale = longest / max(*image.size, 1)
    return bool(image.draft(None, (max(1, int(image.width * scale)), max(1, int(image.height * scale)))))


def _to_array(image: Image.Image) -> Array:
    """In strips, since `np.array` would copy the whole twice, and hold the interpreter's lock all the while."""
    pixels = np.empty((image.height, image.width, len(image.mode)), np.uint8)
    rows = max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = np.asarray(image.crop((0, top, image.width, min(top + rows, image.height))))
    return pixels


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener()


def _is_sixteen_bit(image: Image.Image) -> bool:
    """Pillow has no mode for 16-bit colour: until the file is loaded, the decoder's raw mode tells."""
    return ";16" in image.mode or any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))


def _from_array(array: Array, limits: Limits) -> Image.Image:
    values = channels_last("rgb", array)
    limits.check_pixels("rgb", values.shape[0] * values.shape[1])
    kind = (values.dtype.kind, values.itemsize)
    if kind == ("u", 2):
        values = values >> 8
    elif values.dtype.kind == "f" and values.min() >= 0 and values.max() <= 1:
        values = np.rint(values * 255)
    elif kind != ("u", 1):
        cause = f"the array holds {array.dtype}; a photo is uint8, uint16, or floats from 0 to 1"
        raise InputError("rgb", f"{cause}, and a depth map goes in depth")
    return Image.fromarray(np.array(values[..., 0] if values.shape[2] == 1 else values, np.uint8, order="C"))
