"""The offsets that make an instance's score its chance of being right, whatever its class."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from panoseg.catalog import COUNTS_AS, STANFORD2D3DS_CLASSES
from panoseg.networks.folding import OUTDOORS, Folding
from panoseg.outputs.arrays import Bytes, Floats
from panoseg.outputs.segments import find_parts
from panoseg.outputs.segments.scores import assess
from panoseg.outputs.softmax import softmax
from panoseg_training.bundled.head import CachedHead
from panoseg_training.datasets import UNLABELLED, Dataset
from panoseg_training.datasets.loading import load_sample
from panoseg_training.loop.losses import LabelMeanings

_SHRINKAGE = 3


class Candidate(NamedTuple):
    """A part that is neither a speck nor a sliver."""

    label: str
    probability: float
    right: bool
    """Whether over half of its labelled pixels have its class."""


def held_out_candidates(head: CachedHead, dataset: Dataset) -> Iterator[list[Candidate]]:
    """For each held-out room, in the network's own classes and folded into 13. A name in both gets one offset."""
    meanings, folding = LabelMeanings(dataset), Folding(COUNTS_AS, STANFORD2D3DS_CLASSES)
    views = (
        (nn.Identity(), meanings.usual, dataset.classes),
        (folding, meanings.folded(folding), STANFORD2D3DS_CLASSES),
    )
    for entry in (entry for entry in dataset.held_out if not (entry.source and entry.source.name == OUTDOORS)):
        sample = load_sample(entry, dataset, head.model.config.size, modalities=1)
        images, found = sample.images(head.model.config), list[Candidate]()
        coarse = head.logits(images)[None]
        for fold, truth, classes in views:
            with head.runtime.computing():
                logits = head.model.network.enlarge(fold(coarse), images[None])[0]
            found += candidates(logits.numpy(), truth[sample.labels.long()].byte().numpy(), classes)
        yield found


def candidates(logits: Floats, truth: Bytes, classes: Sequence[str]) -> Iterator[Candidate]:
    labels, confidence, _ = softmax(logits)
    parts, label_of = find_parts(labels, classes, None, None)
    _, probability, substantial = assess(parts, confidence)
    counted = (np.ones_like(truth), truth != UNLABELLED, truth == labels)
    size, known, same = (np.bincount(parts.ravel(), pixels.ravel()) for pixels in counted)
    for part in np.flatnonzero(substantial & (known > size / 2)):
        yield Candidate(classes[label_of[part]], float(probability[part]), bool(same[part] > known[part] / 2))


def fit_offsets(found: Sequence[Candidate]) -> dict[str, float]:
    by_class = defaultdict(list)
    for label, probability, right in found:
        by_class[label].append((probability, right))
    return {label: round(_offset(*np.transpose(rows)), 2) for label, rows in by_class.items()}


def _offset(probability: Floats, right: Floats) -> float:
    """The likeliest addition to the log odds, by Newton's method. It is drawn towards 0 where there are few parts."""
    probability = probability.clip(0.01, 0.99)
    found, log_odds = 0.0, np.log(probability / (1 - probability))
    for _ in range(20):
        chance = 1 / (1 + np.exp(-log_odds - found))
        found += float((np.sum(right - chance) - _SHRINKAGE * found) / (np.sum(chance * (1 - chance)) + _SHRINKAGE))
    return found
