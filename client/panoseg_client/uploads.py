"""From whatever the caller holds to the form that the server reads, losing nothing on the way."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin

from panoseg_client.errors import InputError

Source = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any]
FileFormat = Literal["png", "overlay", "mask", "blur", "coco", "cvat", "label-studio", "ply", "plan", "dxf"]
Format = Literal["json", FileFormat]


class Options(TypedDict, total=False):
    """The fields of the server's form, which its `/docs` page describes, and the id to log the request under."""

    request_id: str | None
    model: str | None
    refine: bool
    depth_unit: str | float | None
    camera_height: float | None
    pitch_range: tuple[float, float] | str | None
    yaw_range: tuple[float, float] | str | None
    pose: tuple[float, float] | str | None
    max_width: int | None
    preview: bool
    classes: Sequence[str] | None
    invert: bool
    grow: float
    soft: bool


@dataclass(frozen=True)
class Panorama:
    """A photo with its depth and normals, for `segment_many`."""

    rgb: Source
    depth: Source | None = None
    normals: Source | None = None
    request_id: str | None = None

    def files(self) -> dict[str, Source]:
        maps = {"depth": self.depth, "normals": self.normals}
        return {"rgb": self.rgb, **{field: source for field, source in maps.items() if source is not None}}


Item = Panorama | Source


def snapshots(items: Iterable[Item]) -> Iterator[tuple[Item, Panorama]]:
    """Each item, and a panorama with its arrays copied: a generator may fill the same buffer before it is sent."""
    if isinstance(items, str):
        raise TypeError("segment_many takes a list of panoramas, not one path")
    for item in items:
        panorama = item if isinstance(item, Panorama) else Panorama(item)
        copies: dict[str, Any] = {
            field: source.copy() for field, source in panorama.files().items() if isinstance(source, np.ndarray)
        }
        yield item, replace(panorama, **copies)


def form(panorama: Panorama, format: Format, options: Options) -> dict[str, Any]:
    """httpx's arguments for `POST /segment`. All is read now, so that a retry sends the same bytes."""
    fields = {name: _text(value) for name, value in options.items() if value is not None}
    shared_id = fields.pop("request_id", None)
    request_id = panorama.request_id or shared_id
    if request_id and not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", request_id):  # The server would make up another.
        raise InputError("request_id: may hold up to 64 ASCII letters, digits, '.', '_' and '-'", "request_id")
    return {
        "files": {field: _file(field, source) for field, source in panorama.files().items()},
        "data": {"format": format} | fields,
        "headers": {"X-Request-ID": request_id} if request_id else {},
    }


def _text(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        # An empty list must not become a blank field, which the server takes as left out.
        return ",".join(map(str, value)) or ","
    return str(value)


def _file(field: str, source: Source) -> tuple[str, bytes]:
    try:
        if isinstance(source, str | os.PathLike):
            # A name that is not valid Unicode could not go in a header.
            return Path(source).name.encode(errors="replace").decode(), Path(source).read_bytes()
        return "panorama.jpg" if field == "rgb" else field, _content(field, source)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{field}: {error}", field) from error


def _content(field: str, source: bytes | IO[bytes] | Image.Image | NDArray[Any]) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, Image.Image):
        return _lossless(source)
    if isinstance(source, np.ndarray):
        return _lossless(_photo(source)) if field == "rgb" else _npy(source)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise TypeError(f"got a {type(source).__name__}; give a path, bytes, a binary file, an image or an array")
    if source.seekable():
        source.seek(0)
    return source.read()


def _npy(array: NDArray[Any]) -> bytes:
    np.save(buffer := io.BytesIO(), np.ma.filled(array, 0), allow_pickle=False)
    return buffer.getvalue()


def _photo(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and len(array) <= 4 < array.shape[2]:
        array = np.moveaxis(array, 0, -1)
    if array.dtype == np.uint16 and array.ndim == 3:  # with one channel it may be depth, which the server detects
        array = (array >> 8).astype(np.uint8)
    elif array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    elif array.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"the array holds {array.dtype}; a photo is uint8, uint16, or floats from 0 to 1")
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _lossless(image: Image.Image) -> bytes:
    """The pixels, with the tags that say how to read them: orientation, colour profile and GPano's XMP."""
    image.load()  # which turns a TIFF upright and drops its tag
    exif = Image.Exif()
    if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in range(2, 9):
        exif[ExifTags.Base.Orientation] = orientation
    xmp = image.info.get("xmp", b"")
    buffer = io.BytesIO()
    if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        text = PngImagePlugin.PngInfo()
        if xmp:
            text.add_itxt("XML:com.adobe.xmp", xmp if isinstance(xmp, str) else xmp.decode(errors="replace"))
        image.save(buffer, "PNG", compress_level=1, exif=exif, pnginfo=text)
    else:
        if xmp:
            exif[ExifTags.Base.XMLPacket] = xmp.encode() if isinstance(xmp, str) else xmp
        image.save(buffer, "TIFF", compression="raw", exif=exif)
    return buffer.getvalue()
