"""Separate objects of one class that touch in the picture, but stand at clearly different distances."""

from collections.abc import Sequence

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.outputs.regions import NO_LABEL, connected_regions, grow
from panoseg.outputs.segments.kinds import DEEP, of_kind

# A jump is at least this share of the nearer distance, and at least this many metres.
_JUMP_SHARE = 0.1
_JUMP_M = 0.2
# A piece that is smaller than this share of its region's largest, or of the sphere, is a part of some object.
_LEAST_OF_LARGEST = 0.1
_LEAST_OF_SPHERE = 4e-4
# An object hides what is behind it. A piece that is the far side of nearly all its jumps is background.
_LEAST_IN_FRONT = 0.3
_SHADOW_PIXELS = 7


def split_at_jumps(parts: Integers, labels: Bytes, classes: Sequence[str], depth: Floats) -> Integers:
    """Give a new number to each large piece of a part that jumps in `depth` cut off from the rest."""
    jump, near_side, far_side = _jumps(depth)
    solid = np.where(of_kind(DEEP, classes)[labels] | jump, NO_LABEL, labels)
    regions = connected_regions(solid)
    inside = np.flatnonzero(regions)
    count = int(parts.max()) + 1
    keys, piece, sizes = np.unique(
        regions.take(inside) * count + parts.take(inside), return_inverse=True, return_counts=True
    )
    part, largest = keys % count, np.zeros(count, sizes.dtype)
    np.maximum.at(largest, part, sizes)
    large = sizes >= np.maximum(_LEAST_OF_LARGEST * largest[part], _LEAST_OF_SPHERE * parts.size)
    in_front, behind = (np.bincount(piece, side.take(inside)) for side in (near_side, far_side))
    large &= in_front >= _LEAST_IN_FRONT * (in_front + behind)
    is_split = np.bincount(part[large], minlength=count) > 1

    seeds = np.zeros(parts.shape, np.intp)
    seeds.ravel()[inside] = (np.arange(count, count + len(keys)) * (large & is_split[part]))[piece]
    grown = grow(seeds, parts, is_split[parts] & (seeds == 0))
    return np.where(grown > 0, grown, parts)


def _jumps(depth: Floats) -> tuple[Bools, Bools, Bools]:
    """The pixels on a jump, those just beside it on its near side, and those on its far side."""
    wrapped = np.pad(depth, [(0, 0), (_SHADOW_PIXELS, _SHADOW_PIXELS)], "wrap")
    # A scanner leaves a shadow along a jump, which takes the farther depth.
    filled = cv2.medianBlur(np.where(wrapped > 0, wrapped, cv2.dilate(wrapped, _square(_SHADOW_PIXELS))), 3)
    far, near = cv2.dilate(filled, _square(3)), cv2.erode(np.where(filled > 0, filled, np.inf), _square(3))
    jump = far - near > np.maximum(_JUMP_SHARE * near, _JUMP_M)
    beside = cv2.dilate(jump.view(np.uint8), _square(3)).view(np.bool_) & ~jump
    nearer = cv2.dilate(far, _square(3)) - filled > filled - cv2.erode(near, _square(3))
    unwrapped = np.s_[:, _SHADOW_PIXELS:-_SHADOW_PIXELS]
    return jump[unwrapped], (beside & nearer)[unwrapped], (beside & ~nearer)[unwrapped]


def _square(side: int) -> Bytes:
    return np.ones((side, side), np.uint8)
