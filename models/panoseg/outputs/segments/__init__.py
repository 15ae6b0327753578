"""Divide the labels on the model's grid into instances. No label changes here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers
from panoseg.outputs.regions import NO_LABEL, connected_regions
from panoseg.outputs.segments.jumps import split_at_jumps
from panoseg.outputs.segments.masks import objects_of_masks
from panoseg.outputs.segments.pieces import join_pieces
from panoseg.outputs.segments.scores import LEAST_SCORE, assess, calibrated

FIRST_INSTANCE = 256


@dataclass(frozen=True)
class Segments:
    """Labels and instances in one map, so that they agree at any size.

    An id below FIRST_INSTANCE is a label, on a scrap that is no instance. Instances follow, largest first.
    """

    ids: NDArray[np.uint16]
    classes: Bytes
    """The label of each id."""
    scores: Floats
    """The score of each id that is an instance."""


def find_segments(
    parts: Integers, label_of: Bytes, confidence: Floats, classes: Sequence[str], offsets: Mapping[str, float]
) -> Segments:
    """Score the parts that `find_parts` gives, and make instances of those that can be counted."""
    sizes, scores, countable = assess(parts, confidence)
    label_of = label_of[: len(sizes)]
    if offsets:
        scores = calibrated(scores, label_of, classes, offsets)
        countable &= scores >= LEAST_SCORE
    counted = np.flatnonzero(countable & (label_of != NO_LABEL))
    ranked = counted[np.argsort(-sizes[counted], kind="stable")]

    id_of_part = label_of.astype(np.uint16)
    id_of_part[ranked] = FIRST_INSTANCE + np.arange(ranked.size)
    return Segments(
        ids=id_of_part[parts],
        classes=np.append(np.arange(FIRST_INSTANCE, dtype=np.uint8), label_of[ranked]),
        scores=np.append(np.zeros(FIRST_INSTANCE), scores[ranked]),
    )


def find_parts(
    labels: Bytes, classes: Sequence[str], proposals: Bools | None, depth: Floats | None
) -> tuple[Integers, Bytes]:
    """A number for each thing that may be an object, at each of its pixels, and the label of each number."""
    parts = connected_regions(labels) if proposals is None else objects_of_masks(labels, proposals)
    if depth is not None:
        parts = split_at_jumps(parts, labels, classes, depth)
    label_of = np.full(int(parts.max()) + 1, NO_LABEL, np.uint8)
    label_of[parts] = labels
    return join_pieces(parts, label_of, classes, depth).astype(np.intp)[parts], label_of
