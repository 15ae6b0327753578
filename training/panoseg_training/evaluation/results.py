"""What an evaluation found. This is the schema of evaluation.json; scores are in percent."""

from dataclasses import dataclass
from statistics import fmean, pvariance
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from panoseg_training.evaluation.metrics import Scores


class PoseScore(BaseModel):
    yaw: int
    pitch: int
    roll: int
    miou: float


class PanoramaScore(BaseModel):
    name: str
    miou: float
    pixel_accuracy: float


@dataclass(frozen=True)
class Picture:
    """A panorama with its true and predicted labels, reduced to the size at which the report shows it."""

    score: PanoramaScore
    rgb: NDArray[np.uint8]
    truth: NDArray[np.uint8]
    predicted: NDArray[np.uint8]


class Labelling(Scores):
    edge_miou: dict[str, float] = Field(default_factory=dict)
    """For each ratio, the mIoU of the columns within ratio x W / 2 of the seam."""


class Fold(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    model: str
    fold: int | None
    grid: tuple[int, int]
    plain: Labelling
    refined: Labelling | None
    rotations: list[PoseScore]
    panoramas: list[PanoramaScore]
    """The worst come first."""
    worst: list[Picture] = Field(default=[], exclude=True)

    def figures(self) -> dict[str, float]:
        figures = {}
        for prefix, scores in (("", self.plain), ("refined ", self.refined)):
            if scores:
                figures[f"{prefix}mIoU"] = scores.miou
                figures[f"{prefix}mAcc"] = scores.macc
                figures[f"{prefix}pixel accuracy"] = scores.pixel_accuracy
                figures |= {f"{prefix}mIoU at edge {ratio}": miou for ratio, miou in scores.edge_miou.items()}
        if mious := [pose.miou for pose in self.rotations]:
            figures["rotations: mean mIoU"] = fmean(mious)
            figures["rotations: variance"] = pvariance(mious)
            figures["rotations: lowest mIoU"] = min(mious)
            figures["rotations: highest mIoU"] = max(mious)
            figures["rotations: range"] = max(mious) - min(mious)
        return figures


class Evaluation(BaseModel):
    mean: dict[str, float]
    """Each figure's mean over the folds, as the papers report."""
    pooled: Scores
    """The scores of all the folds' pixels together, without refinement."""
    folds: list[Fold]

    @classmethod
    def of(cls, folds: list[Fold]) -> Self:
        figures = [fold.figures() for fold in folds]
        return cls(
            mean={name: fmean(one[name] for one in figures) for name in figures[0]},
            pooled=Scores.of(np.sum([fold.plain.confusion for fold in folds], axis=0), list(folds[0].plain.iou)),
            folds=folds,
        )
