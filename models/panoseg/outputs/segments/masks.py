"""With refinement, divide the labels into objects by SAM's masks."""

import numpy as np
from numpy.typing import NDArray

from panoseg.outputs.arrays import Bools, Bytes, Integers
from panoseg.outputs.regions import NO_LABEL, connected_regions, grow, joined, neighbours
from panoseg.refine.vote import resize_nearest

# A mask with less than this share of one class is a group of things, such as a table with its chairs.
_LEAST_PURITY = 0.7


def objects_of_masks(labels: Bytes, proposals: Bools) -> Integers:
    """Number the objects that the masks show, and then the connected regions that they leave."""
    owners, classes = _claims(resize_nearest(labels, proposals.shape[1:]), proposals)
    owners = resize_nearest(owners, labels.shape)
    objects: Integers = np.where(classes[owners] == labels, owners, 0).astype(np.int32)

    rest = connected_regions(np.where(objects > 0, NO_LABEL, labels))
    objects = grow(objects, labels, _fringes(rest, objects, labels)[rest])
    rest[rest > 0] += len(classes)
    return _mend_seam(np.where(objects > 0, objects, rest), labels)


def _claims(labels: Bytes, proposals: Bools) -> tuple[NDArray[np.uint16], Bytes]:
    """Which object owns each pixel (0: none), and each object's label. A mask claims only pixels of its own class."""
    owners = np.zeros(labels.size, np.uint16)
    classes = [NO_LABEL]
    for mask in proposals:
        pixels = np.flatnonzero(mask)
        under = labels.ravel()[pixels]
        votes = np.bincount(under, minlength=256)[:NO_LABEL]
        if votes.max() <= _LEAST_PURITY * votes.sum():
            continue
        pixels = pixels[under == votes.argmax()]
        earlier = np.bincount(owners[pixels])
        # Wholes come before their parts, so a mask that lies mostly in one object is a part of it.
        owner = int(earlier.argmax()) if earlier.max() > pixels.size / 2 else 0
        if not owner:
            owner = len(classes)
            classes.append(int(votes.argmax()))
        owners[pixels[owners[pixels] == 0]] = owner
    return owners.reshape(labels.shape), np.array(classes, np.uint8)


def _fringes(rest: Integers, objects: Integers, labels: Bytes) -> Bools:
    """Which regions are the network's overshoot: under half the size of an object of their class that they touch."""
    pixels = np.flatnonzero(rest)
    around = neighbours(pixels, rest.shape)
    object_sizes = np.bincount(objects.ravel())
    object_sizes[0] = 0
    touched = np.where(labels.ravel()[around] == labels.ravel()[pixels], object_sizes[objects.ravel()[around]], 0)
    sizes = np.bincount(rest.ravel())
    largest = np.zeros_like(sizes)
    np.maximum.at(largest, rest.ravel()[pixels], touched.max(axis=0))
    return 2 * sizes < largest


def _mend_seam(parts: Integers, labels: Bytes) -> Integers:
    """Join the halves of a mask that the image's edge has cut: they face each other along most of both cuts."""
    left, right = parts[:, 0], parts[:, -1]
    alike = labels[:, 0] == labels[:, -1]
    facing = np.stack([left, right])[:, alike]
    pairs, shared = np.unique(facing, axis=1, return_counts=True)
    left_cut, right_cut = np.bincount(left)[pairs[0]], np.bincount(right)[pairs[1]]
    longer = np.maximum(left_cut, right_cut)
    return joined(int(parts.max()) + 1, pairs[:, 2 * shared > longer])[parts]
