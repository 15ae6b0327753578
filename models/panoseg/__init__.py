"""Label every pixel of a 360° indoor panorama. Importing this package does not load torch."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from panoseg.errors import DeviceError, InferenceError, InputError, InputTooLargeError, ModelError, PanosegError

if TYPE_CHECKING:
    from panoseg.geometry.rel import rel
    from panoseg.inputs import Limits
    from panoseg.outputs import Segmentation
    from panoseg.segmenter import Segmenter, load

# Torch reads this at its first allocation. Without huge pages, a sixth of a CPU's time goes to page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__all__ = [
    "DeviceError",
    "InferenceError",
    "InputError",
    "InputTooLargeError",
    "Limits",
    "ModelError",
    "PanosegError",
    "Segmentation",
    "Segmenter",
    "load",
    "rel",
]

_LAZY = {
    "Limits": "panoseg.inputs",
    "Segmentation": "panoseg.outputs",
    "Segmenter": "panoseg.segmenter",
    "load": "panoseg.segmenter",
    "rel": "panoseg.geometry.rel",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'panoseg' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
