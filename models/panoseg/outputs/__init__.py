"""From logits to what the user gets: labels on the input's grid, instances, measurements and files.

Names load on first use, so a server can import `schema` and `palette` before torch and OpenCV.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from panoseg.outputs.formats import FORMATS, merge, render
    from panoseg.outputs.formats.table import measurements_csv, merge_csv
    from panoseg.outputs.palette import class_colors
    from panoseg.outputs.schema import Instance, Reply
    from panoseg.outputs.segmentation import Segmentation

__all__ = [
    "FORMATS",
    "Instance",
    "Reply",
    "Segmentation",
    "class_colors",
    "measurements_csv",
    "merge",
    "merge_csv",
    "render",
]

_MODULES = {
    "FORMATS": "formats",
    "Instance": "schema",
    "Reply": "schema",
    "Segmentation": "segmentation",
    "class_colors": "palette",
    "measurements_csv": "formats.table",
    "merge": "formats",
    "merge_csv": "formats.table",
    "render": "formats",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
