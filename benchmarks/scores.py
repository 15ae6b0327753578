"""Whether instances' scores mean what they say, class by class.

    python benchmarks/scores.py RECIPE MODEL

MODEL must have been trained with the recipe's sites held out. Each photo is scored with offsets that were fitted to the
other four fifths of the held-out photos. An instance is right if over half of its labelled pixels have its class.
"""

import sys
from itertools import chain

import numpy as np

from harness import report
from panoseg import checkpoint
from panoseg.outputs.segments.scores import calibrated
from panoseg_training.bundled.calibration import fit_offsets, held_out_candidates
from panoseg_training.bundled.head import CachedHead
from panoseg_training.datasets import open_dataset
from panoseg_training.recipe import read_recipe

FOLDS = 5
COMMON = 15


def main(recipe_file: str, model: str) -> None:
    recipe = read_recipe(recipe_file, ["data.hold_out=true"])
    head = CachedHead(checkpoint.open_model(model), recipe.cache.folder)
    photos = list(held_out_candidates(head, open_dataset(recipe.data, recipe.more_data)))
    # A site's photos follow each other, so most of them stay in one fold.
    folds = [list(chain(*(photos[index] for index in part))) for part in np.array_split(range(len(photos)), FOLDS)]
    scores = []
    for fold in folds:
        names, probability, _ = zip(*fold, strict=True)
        offsets = fit_offsets(list(chain(*(other for other in folds if other is not fold))))
        scores.append(calibrated(np.array(probability), np.arange(len(names)), names, offsets))
    score, (label, probability, right) = np.concatenate(scores), map(np.array, zip(*chain(*folds), strict=True))

    fifths = (5 * score).astype(int).clip(max=4)
    bands = (fifths == fifth for fifth in np.unique(fifths))
    rows = [{"Count": band.sum(), "Mean score": score[band].mean(), "Right": right[band].mean()} for band in bands]
    report(f"{len(score)} instances in {len(photos)} photos, by score", rows)
    common = [own for name in np.unique(label) if (own := label == name).sum() >= COMMON]
    for name, values in (("calibrated", score), ("uncalibrated", probability)):
        gap = np.mean([abs(values[own].mean() - right[own].mean()) for own in common])
        print(f"A class's mean score is {gap:.3f} from its share that is right, {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
