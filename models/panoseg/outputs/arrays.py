"""The array types that the modules of this package pass to each other, and one way to index them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Points = NDArray[np.complexfloating[Any, Any]]
"""Positions in an image or on the floor, each as x + iy."""
Size = tuple[int, int]


def ranges(counts: Integers) -> tuple[Integers, Integers]:
    """`range(count)` for each count, laid end to end: which count each item belongs to, and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
