"""What holds the camera. From straight above, a dark sleeve and a tripod's head look alike, and get patches of both."""

from collections.abc import Sequence

import numpy as np

from panoseg.outputs.arrays import Bytes
from panoseg.outputs.regions import connected_regions, neighbours

_HOLDERS = ("person", "tripod")
# The share of the rows, from the bottom, which is 36° round the nadir.
_CAP = 0.2
_CLEAR_MAJORITY = 2


def with_one_holder(labels: Bytes, classes: Sequence[str]) -> Bytes:
    """Where one of the two clearly prevails under the camera, the patches of the other that touch it become it.

    Whatever also shows higher up, such as someone who stands beside the tripod, keeps its label.
    """
    if not set(_HOLDERS) <= set(classes):
        return labels
    top = round((1 - _CAP) * len(labels))
    cap = labels[top:]
    (few, lesser), (many, greater) = sorted((np.count_nonzero(cap == one), one) for one in map(classes.index, _HOLDERS))
    if not few or many < _CLEAR_MAJORITY * few:
        return labels
    regions, pixels = connected_regions(cap), np.flatnonzero(cap == lesser)
    touching = pixels[(cap.take(neighbours(pixels, cap.shape)) == greater).any(axis=0)]
    patches = np.setdiff1d(regions.take(touching), regions[0])
    return np.vstack([labels[:top], np.where(np.isin(regions, patches), np.uint8(greater), cap)])
