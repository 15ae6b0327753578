"""One bound on the memory of all pictures that are being decoded or written, however small their files are."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from panoseg.options import Options

if TYPE_CHECKING:
    from panoseg.segmenter import Job, Segmenter

MEGABYTE = 10**6
# What writing a result takes beside the photo: for each of the input's pixels, and for each of the model's.
_OUTPUT_BYTES = 5
_GRID_BYTES = 200


class MemoryBudget:
    def __init__(self, megabytes: int) -> None:
        from PIL import Image

        # Pillow builds a picture from blocks. glibc keeps freed blocks of up to 32 MiB for the thread that had them,
        # so each thread would hold on to its largest picture. Larger blocks go straight back to the system.
        Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]
        self.reserved = 0
        self._limit = megabytes * MEGABYTE
        self._first_in_line = threading.Lock()  # so that small work cannot keep large work waiting for ever
        self._freed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait until so many bytes are free, and hold them. Work that is larger than the whole budget runs alone."""
        with self._first_in_line, self._freed:
            self._freed.wait_for(lambda: not self.reserved or self.reserved + size <= self._limit)
            self.reserved += size
        try:
            yield
        finally:
            with self._freed:
                self.reserved -= size
                self._freed.notify()


def prepare_within(
    memory: MemoryBudget, segmenter: Segmenter, files: Mapping[str, bytes | Path], options: Options
) -> tuple[Job, int]:
    """Decode a request's files when there is room. Also gives the bytes to reserve for writing its result."""
    from panoseg.inputs import decoded_bytes

    sources = files["rgb"], files.get("depth"), files.get("normals")
    footprint = decoded_bytes(*sources, size=segmenter.size, limits=segmenter.limits)
    with memory.reserve(footprint.bytes):
        job = segmenter.prepare(*sources, options)
    height, width = segmenter.size
    shows_photo = options.preview or options.format in ("overlay", "blur")
    return job, shows_photo * footprint.photo_bytes + _OUTPUT_BYTES * footprint.pixels + _GRID_BYTES * height * width
