"""The process-wide settings of Pillow that must not decide what is accepted here.

None can be set per image, so they are replaced while decoders run, and the host program's come back after the last.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageFile, PngImagePlugin, TiffImagePlugin

_OURS = {
    (Image, "MAX_IMAGE_PIXELS"): None,  # It is below our own limit.
    (ImageFile, "LOAD_TRUNCATED_IMAGES"): False,  # Some libraries set it, which paints the rest of a cut-off file grey.
    (PngImagePlugin, "MAX_TEXT_CHUNK"): 2**24,  # An editor's history or a colour profile can pass the usual 1 MB.
    (TiffImagePlugin, "READ_LIBTIFF"): True,  # Pillow's own reader scrambles 16-bit colour that is stored in planes.
}
_lock = threading.Lock()
_decoders = 0
_theirs = dict(_OURS)


@contextmanager
def our_pillow_settings() -> Iterator[None]:
    global _decoders
    with _lock:
        if not _decoders:
            for setting, value in _OURS.items():
                _theirs[setting] = getattr(*setting)
                setattr(*setting, value)
        _decoders += 1
    try:
        yield
    finally:
        with _lock:
            _decoders -= 1
            if not _decoders:
                for setting, value in _theirs.items():
                    setattr(*setting, value)
