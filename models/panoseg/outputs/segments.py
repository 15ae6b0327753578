"""Divide the labels on the model's grid into instances, by SAM's masks where there are any."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from panoseg.geometry.sphere import solid_angles
from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.outputs.regions import NO_LABEL, connected_regions, grow, joined, neighbours
from panoseg.refine.vote import resize_nearest

FIRST_INSTANCE = 256
# A patch of 2° by 2°. The sphere holds about 10,000 of them, so the ids fit 16 bits.
_LEAST_SOLID_ANGLE = np.radians(2) ** 2
# A mask with less than this share of one class is a group of things, such as a table with its chairs.
_LEAST_PURITY = 0.7


@dataclass(frozen=True)
class Segments:
    """Labels and instances in one map, so that they agree at any size.

    An id below FIRST_INSTANCE is a label, on a speck too small to be an instance. Instances follow, largest first.
    """

    ids: NDArray[np.uint16]
    classes: Bytes
    """The label of each id."""
    scores: Floats
    """The score of each id."""


def find_segments(labels: Bytes, confidence: Floats, proposals: Bools | None) -> Segments:
    parts = connected_regions(labels) if proposals is None else _objects(labels, proposals)
    weights = np.broadcast_to(solid_angles(labels.shape).numpy(), labels.shape)
    sizes = np.bincount(parts.ravel(), weights.ravel())
    sizes[0] = 0
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _LEAST_SOLID_ANGLE)]

    id_of_part = _labels_of(parts, labels).astype(np.uint16)
    classes = np.concatenate([np.arange(FIRST_INSTANCE), id_of_part[ranked]]).astype(np.uint8)
    id_of_part[ranked] = FIRST_INSTANCE + np.arange(ranked.size)
    ids = id_of_part[parts]
    return Segments(ids, classes, np.bincount(ids.ravel(), confidence.ravel()) / np.bincount(ids.ravel()).clip(1))


def _objects(labels: Bytes, proposals: Bools) -> Integers:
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
    pairs, shared = np.unique(np.stack([left, right])[:, labels[:, 0] == labels[:, -1]], axis=1, return_counts=True)
    longer = np.maximum(np.bincount(left)[pairs[0]], np.bincount(right)[pairs[1]])
    return joined(int(parts.max()) + 1, zip(*pairs[:, 2 * shared > longer], strict=True))[parts]


def _labels_of(parts: Integers, labels: Bytes) -> Bytes:
    table = np.full(int(parts.max()) + 1, NO_LABEL, np.uint8)
    table[parts] = labels
    return table
