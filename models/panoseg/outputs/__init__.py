"""From logits to what the user gets: labels on the input's grid, instances, measurements and files."""

from importlib import import_module
from typing import TYPE_CHECKING

from panoseg.outputs.palette import class_colors
from panoseg.outputs.schema import Instance, Reply

if TYPE_CHECKING:
    from panoseg.outputs.formats import FORMATS, Segmentation, measurements_csv, merge, merge_csv, render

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


def __getattr__(name: str) -> object:
    """The rest loads on first use, so a server can open its port before torch and OpenCV have been imported."""
    if name in __all__:
        return getattr(import_module("panoseg.outputs.formats"), name)
    raise AttributeError(name)
