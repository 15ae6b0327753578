"""Whether instances' scores mean what they say, class by class, and the offsets that would make them.

    python benchmarks/scores.py LABELS PHOTO... [--model indoor-fine]

LABELS is a folder with a PNG of the model's class ids for each photo, named like it. The model must not have been
trained on the photos. An instance is right if over half of its labelled pixels have its class.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import panoseg
from harness import report
from panoseg.outputs.segments import find_parts
from panoseg.outputs.segments.scores import assess, calibrated

SHRINKAGE = 3


def candidates(result: panoseg.Segmentation, truth: np.ndarray) -> np.ndarray:
    """A row for each part that is no speck or sliver: its class, whether it is right, its probability and its score."""
    labels = result.grid_labels
    parts, label_of = find_parts(labels, result.classes, None, None)
    _, probability, substantial = assess(parts, result.confidence)
    size, known, same = (
        np.bincount(parts.ravel(), one.ravel()) for one in (labels >= 0, truth != 255, truth == labels)
    )
    label = label_of[: len(size)]
    rows = np.column_stack([label, same > known / 2, probability, calibrated(probability, label, result.classes)])
    return rows[substantial & (known > size / 2) & (label != 255)]


def offset(probability: np.ndarray, right: np.ndarray) -> float:
    """The likeliest addition to the log odds, by Newton's method. It is drawn towards 0 where there are few parts."""
    found, log_odds = 0.0, np.log(probability / (1 - probability)).clip(-4.6, 4.6)
    for _ in range(20):
        chance = 1 / (1 + np.exp(-log_odds - found))
        found += (np.sum(right - chance) - SHRINKAGE * found) / (np.sum(chance * (1 - chance)) + SHRINKAGE)
    return found


def summarise(rows: np.ndarray, classes: tuple[str, ...]) -> None:
    label, right, probability, score = rows.T

    def row(name: str, chosen: np.ndarray) -> dict[str, object]:
        return {"": name, "Count": chosen.sum(), "Mean score": score[chosen].mean(), "Right": right[chosen].mean()}

    fifths = (5 * score).astype(int).clip(max=4)
    report("By score", [row(f"from {fifth / 5}", fifths == fifth) for fifth in np.unique(fifths)])
    present = {name: label == index for index, name in enumerate(classes) if index in label}
    report(
        "By class", [row(name, own) | {"Offset": offset(probability[own], right[own])} for name, own in present.items()]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--model", default="indoor-fine")
    options = parser.parse_args()
    segmenter = panoseg.load(options.model)
    found = [
        candidates(segmenter.segment(photo, pose=(0, 0)), np.array(Image.open(options.labels / f"{photo.stem}.png")))
        for photo in options.photos
    ]
    summarise(np.concatenate(found), segmenter.classes)
