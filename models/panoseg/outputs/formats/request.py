"""What a writer is told besides the segmentation."""

from typing import NamedTuple


class Request(NamedTuple):
    max_width: int | None
    name: str
    preview: bool
