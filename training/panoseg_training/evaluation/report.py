"""An evaluation as one HTML file that needs nothing else."""

import base64
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from panoseg.outputs.formats.pictures import jpeg, labels_png
from panoseg.outputs.palette import class_colors
from panoseg_training.datasets import UNLABELLED
from panoseg_training.evaluation.metrics import Scores
from panoseg_training.evaluation.results import Evaluation, Picture
from panoseg_training.evaluation.scoring import worst_of

MISTAKE = (230, 30, 60)


def render_report(evaluation: Evaluation) -> str:
    folds = evaluation.folds
    classes = list(evaluation.pooled.iou)
    counts = np.array(evaluation.pooled.confusion)
    refined = [fold.refined.confusion for fold in folds if fold.refined]
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        figures=[fold.figures() for fold in folds],
        colors=dict(zip(classes, class_colors(classes), strict=True)),
        refined=Scores.of(np.sum(refined, axis=0), classes) if refined else None,
        shares=(100 * counts.sum(1) / np.maximum(counts.sum(), 1)).tolist(),
        recalls=(100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)).tolist(),
        rotations=list(zip(*(fold.rotations for fold in folds), strict=True)),
        worst=[(one.score, _panels(one, classes)) for one in worst_of([one for fold in folds for one in fold.worst])],
    )


def _panels(picture: Picture, classes: list[str]) -> dict[str, str]:
    mistakes = picture.rgb // 2
    mistakes[(picture.truth != picture.predicted) & (picture.truth != UNLABELLED)] = MISTAKE
    return {
        "Photo": _data_url("jpeg", jpeg(picture.rgb)),
        "Labels": _data_url("png", labels_png(picture.truth, classes)),
        "Prediction": _data_url("png", labels_png(picture.predicted, classes)),
        "Mistakes": _data_url("jpeg", jpeg(mistakes)),
    }


def _data_url(kind: str, file: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file).decode()}"
