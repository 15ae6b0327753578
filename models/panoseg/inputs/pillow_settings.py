"""Two process-wide settings of Pillow that must not decide what is accepted here.

Its own pixel limit is below ours and cannot be set per image, and some libraries switch on LOAD_TRUNCATED_IMAGES,
which would paint the rest of a cut-off photo grey. The host program gets its values back when the last decoder ends.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageFile

_lock = threading.Lock()
_decoders = 0
_saved = (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES)


@contextmanager
def strict_pillow() -> Iterator[None]:
    global _decoders, _saved
    with _lock:
        if not _decoders:
            _saved = (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES)
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
        _decoders += 1
    try:
        yield
    finally:
        with _lock:
            _decoders -= 1
            if not _decoders:
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = _saved
