"""Getting at an upload's bytes, within the limits."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from panoseg.errors import InputError, InputTooLargeError
from panoseg.inputs.pillow_settings import our_pillow_settings
from panoseg.options import MAX_MEGABYTES, MAX_MEGAPIXELS

Array = NDArray[Any]
Size = tuple[int, int]
File = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
Source = File | Image.Image | Array


@dataclass(frozen=True)
class Limits:
    """The most that one file may hold, in millions of pixels and of bytes."""

    megapixels: float = MAX_MEGAPIXELS
    megabytes: float = MAX_MEGABYTES

    @property
    def max_bytes(self) -> int:
        return int(self.megabytes * 1e6)

    def check_pixels(self, field: str, pixels: int) -> None:
        if pixels > self.megapixels * 1e6:
            raise InputTooLargeError(
                field, f"it has {pixels:,} pixels, over the limit of {self.megapixels:g} megapixels; save it smaller"
            )

    def check_bytes(self, field: str, count: int) -> None:
        if count > self.max_bytes:
            raise InputTooLargeError(field, f"the file is over the limit of {self.megabytes:g} MB; save it smaller")


def read_bytes(field: str, file: File, limits: Limits) -> bytes:
    """The whole file. One that is too long is refused unread, wherever its length can be known."""
    if isinstance(file, str | os.PathLike):
        try:
            with Path(file).open("rb") as stream:
                return read_bytes(field, stream, limits)
        except OSError as error:
            raise InputError(field, f"cannot read {os.fspath(file)!r}: {error.strerror}") from error
    if isinstance(file, bytes | bytearray | memoryview):
        data = bytes(file)
    elif isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise InputError(field, f"got a {type(file).__name__}; give a path, bytes, a binary file, an image or an array")
    elif file.seekable():
        length = file.seek(0, os.SEEK_END)
        limits.check_bytes(field, length)
        file.seek(0)
        data = file.read(length)
    else:
        data = file.read(limits.max_bytes + 1)
    limits.check_bytes(field, len(data))
    if not data:
        raise InputError(field, "the file is empty")
    return data


@contextmanager
def decoding(field: str, formats: str) -> Iterator[None]:
    """Run a codec, and turn its failure into the refusal of one field."""
    try:
        with our_pillow_settings():
            yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputTooLargeError(field, "there is not enough memory to decode it; save it smaller") from error
    except UnidentifiedImageError as error:
        raise InputError(field, f"the file is cut off or damaged, or is not {formats}") from error
    except Exception as error:  # On a damaged file the codecs raise a dozen unrelated types.
        raise InputError(field, "the file is cut off or damaged; copy or export it again") from error


def channels_last(field: str, values: Array) -> Array:
    """An array of numbers as [H, W, C]. One that a network made may have a batch axis, or its channels first."""
    shape = values.shape
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim == 2:
        values = values[..., None]
    if values.ndim == 3 and len(values) <= 4 < values.shape[2]:
        values = np.moveaxis(values, 0, -1)
    if values.ndim != 3 or values.shape[2] > 4 or not values.size or values.dtype.kind not in "uif":
        raise InputError(field, f"an array of {values.dtype} with the shape {shape} is not an image")
    return values
