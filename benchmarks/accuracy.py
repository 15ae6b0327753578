"""A bundled model's scores on panoramas that it never saw: its 13 classes, its edges, and all its classes.

    python benchmarks/accuracy.py RECIPE MODEL

MODEL must have been trained with `--set data.hold_out=true`. The features come from the recipe's cache.
"""

import sys
from collections import defaultdict

import cv2
import numpy as np
import torch

from harness import check, report
from panoseg import catalog, checkpoint
from panoseg.geometry.sphere import solid_angles
from panoseg.networks.folding import Folding
from panoseg.outputs.nadir import with_one_holder
from panoseg_training.bundled.head import CachedHead
from panoseg_training.datasets import UNLABELLED, open_dataset
from panoseg_training.datasets.loading import load_sample
from panoseg_training.evaluation.metrics import Scorer, Scores
from panoseg_training.loop.losses import LabelMeanings
from panoseg_training.recipe import read_recipe

COARSE = catalog.STANFORD2D3DS_CLASSES


def near_edges(labels: np.ndarray) -> np.ndarray:
    """Labelled pixels within 3 of a pixel of another class."""
    square, known = np.ones((7, 7), np.uint8), labels != UNLABELLED
    return known & (cv2.dilate(np.where(known, labels, 0), square) != cv2.erode(labels, square))


@torch.no_grad()
def main(recipe_file: str, model: str) -> None:
    recipe = read_recipe(recipe_file, ["data.hold_out=true"])
    dataset, found = open_dataset(recipe.data, recipe.more_data), checkpoint.open_model(model)
    head, meanings = CachedHead(found, recipe.cache.folder), LabelMeanings(dataset)
    network, folding = head.model.network, Folding(catalog.COUNTS_AS, COARSE)
    coarse_of = meanings.folded(folding).byte()
    fine, coarse, outdoors = Scorer(dataset.classes), Scorer(COARSE), defaultdict(list)
    for entry in dataset.held_out:
        sample = load_sample(entry, dataset, found.config.size, modalities=1)
        images, source = sample.images(found.config)[None], entry.source.name if entry.source else "newer"
        features = head.features(images[0])
        logits = network(images, features)
        cells = folding.outdoor_cells(logits)[0]
        outdoors[source == "outdoors"].append(float((cells * solid_angles(cells.shape)).sum() / (4 * torch.pi)))
        if source == "outdoors":
            continue
        truth = coarse_of[sample.labels.long()].numpy()
        for name, views in (("two views", logits), ("one view", network(images, features[:, :1]))):
            labels = network.enlarge(folding(views), images)[0].max(0).indices.byte().numpy()
            for part in (source, "all"):
                coarse.add(truth, labels, (name, part))
                coarse.add(np.where(near_edges(truth), truth, UNLABELLED), labels, (name, part, "edges"))
        labels = with_one_holder(network.enlarge(logits, images)[0].max(0).indices.byte().numpy(), dataset.classes)
        for part in (source, "all"):
            fine.add(meanings.usual[sample.labels.long()].byte().numpy(), labels, part)

    rows = []
    for key in ((name, part) for name in ("two views", "one view") for part in ("all", "older", "newer")):
        scores, edges = (Scores.of(coarse.total(one), COARSE) for one in (key, (*key, "edges")))
        figures = {"mIoU": scores.miou, "Pixels": scores.pixel_accuracy, "Near edges": edges.pixel_accuracy}
        rows.append({"Views": key[0], "Sites": key[1], **figures, **scores.iou})
    report("The 13 classes", rows)
    every = {part: Scores.of(fine.total(part), dataset.classes) for part in ("all", "newer")}
    report("Every class", [{"Sites": part, "mIoU": scores.miou, **scores.iou} for part, scores in every.items()])
    check("right within 3 pixels of an edge, %", rows[0]["Near edges"], at_least=70)
    check("person, where it is labelled", every["newer"].iou["person"], at_least=87)
    check("tripod, where it is labelled", every["newer"].iou["tripod"], at_least=80)
    check("the most that a room is outdoors", max(outdoors[False]), at_most=0.5)
    if outdoors[True]:
        check("the least that an outdoor photo is", min(outdoors[True]), at_least=0.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
