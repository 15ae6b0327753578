"""How classes behave as objects, by their names. A class that is not named here is treated as furniture."""

from collections.abc import Collection, Sequence

import numpy as np

from panoseg.outputs.arrays import Bools

BACKDROP = {"floor", "ceiling", "wall", "door", "window", "beam", "column", "rug", "outdoors"}
"""These hide nothing: where one shows between two pieces, the pieces are two objects."""
FLAT = BACKDROP | {"board", "picture", "mirror", "curtain"}
"""These lie on a wall, floor or ceiling, so pieces above each other are at the same distance."""
DEEP = FLAT | {"bookcase", "shelf", "plant", "stairs", "tripod"}
"""One of these may hold jumps in depth."""
CROWDING = {"chair", "person", "clutter", "objects", "lamp", "plant", "screen"}
"""These often stand close together, with only another object between them."""
PASSING = {"person", "tripod", "clutter", "objects", "plant", "lamp"}
"""These often stand well in front of an object, and hide most of it."""


def of_kind(kind: Collection[str], classes: Sequence[str]) -> Bools:
    """For each of the 256 labels, whether its class is of this kind."""
    return np.isin(np.arange(256), [label for label, name in enumerate(classes) if name.casefold() in kind])
