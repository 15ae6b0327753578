"""Running one model over one fold's panoramas."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from panoseg.errors import InputError
from panoseg.geometry.sphere import rotation
from panoseg.inputs.source import Array
from panoseg.segmenter import Job, Segmenter
from panoseg_training.augmentation.transforms import warped
from panoseg_training.console import ahead, console, progress
from panoseg_training.datasets import Dataset, Entry, open_dataset
from panoseg_training.datasets.loading import Sample, load_sample, naming
from panoseg_training.evaluation.metrics import Scorer, Scores
from panoseg_training.evaluation.results import Fold, Labelling, PanoramaScore, Picture, PoseScore
from panoseg_training.evaluation.targets import Target
from panoseg_training.loop import distributed

EDGE_RATIOS = (0.5, 0.3, 0.1)
Pose = tuple[int, int, int]  # yaw, pitch and roll in degrees
POSES: tuple[Pose, ...] = tuple(product((0, 90, 180, 270), (0, 5), (0, 5)))
WORST_SHOWN = 6
PICTURE_WIDTH = 512


def score(segmenter: Segmenter, target: Target, refine: bool, rotations: bool) -> Fold:
    dataset, entries = _open(target, segmenter, rotations)
    console.print(f"Scoring {target.model} on {len(entries)} panoramas")
    classes = dataset.classes
    # With `new_classes`, all the model's other classes count as class 0.
    ids = np.array([classes.index(name) if name in classes else 0 for name in segmenter.classes], np.uint8)
    # It keeps a sum for each pose, and for each labelling and edge ratio, where 1 is the whole panorama.
    scorer = Scorer(classes)
    panoramas: list[PanoramaScore] = []
    worst: list[Picture] = []
    mine = distributed.share(entries)
    samples = ahead(partial(_load, dataset=dataset, segmenter=segmenter), mine)
    for entry, sample in progress(zip(mine, samples, strict=True), "Scoring", len(mine)):
        with naming(entry):
            if picture := _score_level(scorer, segmenter, ids, entry.name, sample, refine):
                panoramas.append(picture.score)
                worst = worst_of([*worst, picture])
            poses = POSES[1:] if rotations else ()
            for pose, (job, truth) in zip(poses, ahead(partial(_posed, segmenter, sample), poses), strict=True):
                scorer.add(truth, ids[segmenter.predict([job])[0].result.grid_labels], pose)

    def miou(key: object) -> float:
        return Scores.of(scorer.total(("plain", 1) if key == POSES[0] else key), classes).miou

    def labelling(name: str) -> Labelling:
        scores = Labelling.of(scorer.total((name, 1)), classes)
        scores.edge_miou = {str(ratio): miou((name, ratio)) for ratio in EDGE_RATIOS}
        return scores

    return Fold(
        model=target.model,
        fold=target.data.fold,
        grid=segmenter.size,
        plain=labelling("plain"),
        refined=labelling("refined") if refine else None,
        rotations=[
            PoseScore(yaw=yaw, pitch=pitch, roll=roll, miou=miou((yaw, pitch, roll)))
            for yaw, pitch, roll in (POSES if rotations else ())
        ],
        panoramas=sorted(distributed.gather(panoramas), key=lambda one: one.pixel_accuracy),
        worst=worst_of(distributed.gather(worst)),
    )


def worst_of(pictures: list[Picture]) -> list[Picture]:
    return sorted(pictures, key=lambda picture: picture.score.pixel_accuracy)[:WORST_SHOWN]


def _open(target: Target, segmenter: Segmenter, rotations: bool) -> tuple[Dataset, Sequence[Entry]]:
    data = target.data
    if data.kind == "folder" and data.classes is None and not (data.root / "classes.txt").exists():
        data = data.model_copy(update={"classes": segmenter.classes})
    dataset = open_dataset(data)
    if unknown := [name for name in data.new_classes or dataset.classes if name not in segmenter.classes]:
        raise InputError(str(data.root), f"has classes that {segmenter.name} does not: {', '.join(unknown)}")
    entries = dataset.held_out if data.hold_out else dataset.train
    if target.names is not None:
        entries = tuple(entry for entry in dataset.train + dataset.held_out if entry.name in target.names)
        if gone := set(target.names) - {entry.name for entry in entries}:
            raise InputError(str(data.root), f"no longer has the held-out panorama {min(gone)!r}")
    if not entries:
        raise InputError(str(data.root), "has no held-out panorama to score")
    if not segmenter.derives_normals and "normals" in segmenter.modalities:
        # A released head takes normals as they are stored, in axes that are not known.
        if rotations or not all(entry.normals for entry in entries):
            raise InputError(segmenter.name, "needs stored normals, which cannot be rotated; score its RGB-D head")
        dataset = replace(dataset, own_normal_axes=True)
    if not data.new_classes:  # The data may list fewer classes than the model, and in another order.
        legend = dataset.legend.mapped([segmenter.classes.index(name) for name in dataset.classes])
        dataset = replace(dataset, classes=segmenter.classes, legend=legend)
    return dataset, entries


def _load(entry: Entry, dataset: Dataset, segmenter: Segmenter) -> Sample:
    modalities = segmenter.modalities if entry.depth else segmenter.needed_modalities
    return load_sample(entry, dataset, segmenter.size, len(modalities))


def _uploads(sample: Sample) -> tuple[Array, Array | None, Array | None]:
    depth, normals = (None if part is None else part.numpy() for part in (sample.depth, sample.normals))
    return sample.rgb.numpy(), depth, normals


def _posed(segmenter: Segmenter, sample: Sample, pose: Pose) -> tuple[Job, NDArray[np.uint8]]:
    turned = warped(sample, rotation(*pose))
    return segmenter.prepare(*_uploads(turned), depth_unit="m", pose=(0, 0)), turned.labels.numpy()


def _score_level(
    scorer: Scorer, segmenter: Segmenter, ids: Array, name: str, sample: Sample, refine: bool
) -> Picture | None:
    """Scores the panorama as it is, unrotated. Returns its picture for the report, unless nothing in it is labelled."""
    result = segmenter.segment(*_uploads(sample), depth_unit="m", pose=(0, 0), refine=refine)
    labellings = {"plain": ids[replace(result, proposals=None).grid_labels]}
    if refine:
        labellings["refined"] = ids[result.grid_labels]
    truth = sample.labels.numpy()
    width = truth.shape[1]
    from_seam = np.minimum(np.arange(width) + 0.5, width - 0.5 - np.arange(width))
    matrices = {}
    for (labelling, predicted), ratio in product(labellings.items(), (1, *EDGE_RATIOS)):
        near = from_seam <= ratio * width / 2
        matrices[labelling, ratio] = scorer.add(truth[:, near], predicted[:, near], (labelling, ratio))

    if not matrices["plain", 1].any():
        return None
    scores, step = Scores.of(matrices["plain", 1], scorer.classes), max(1, width // PICTURE_WIDTH)
    small = (image[::step, ::step].copy() for image in (sample.rgb.numpy(), truth, labellings["plain"]))
    return Picture(PanoramaScore(name=name, miou=scores.miou, pixel_accuracy=scores.pixel_accuracy), *small)
