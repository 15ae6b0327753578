"""Adding classes to a trained model. Only a small layer for them is trained, and the rest of the model never runs."""

from dataclasses import dataclass, replace
from itertools import compress

import torch.nn.functional as F
from torch import Tensor

from panoseg import checkpoint
from panoseg.checkpoint import Checkpoint
from panoseg.errors import InputError
from panoseg.networks import CompactConfig, Network
from panoseg.networks.compact.edges import ColourEdges, enlarge_smoothly
from panoseg.networks.compact.network import AddedClasses
from panoseg.networks.weights import renamed
from panoseg_training.console import ahead
from panoseg_training.datasets import UNLABELLED, Dataset, Entry
from panoseg_training.datasets.loading import load_sample
from panoseg_training.loop.starting_point import Plan, fitted_depth_side, licence_of
from panoseg_training.recipe import Recipe

# Of the encoder's channels. With a few photos, the layer would otherwise lean on those that happen to fit them.
DROPOUT = 0.3


class LayerAlone(Network):
    """The new classes' layer as a network of its own, whose class 0 is everything else."""

    def __init__(self, config: CompactConfig) -> None:
        super().__init__()
        self.layer = AddedClasses(config, config.classes - 1)

    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        return ColourEdges().align(self.training_logits(images, features), images[:, 0])

    def training_logits(self, images: Tensor, features: Tensor | None) -> Tensor:
        return F.pad(self.layer(features), (0, 0, 0, 0, 1, 0))

    def enlarge(self, logits: Tensor, images: Tensor) -> Tensor:
        return enlarge_smoothly(logits)


@dataclass(frozen=True)
class LayerAloneConfig(CompactConfig):
    def build(self) -> Network:
        return LayerAlone(self)


class AddingPlan(Plan):
    """Trains only `LayerAlone`. `rest` is the new model without that layer's weights, which `model` fills in."""

    def __init__(self, recipe: Recipe, dataset: Dataset, start: Checkpoint) -> None:
        self.dataset, self.counts_as, new = dataset, {}, recipe.data.new_classes
        _check(recipe, start)
        old = vars(start.config)
        self.config = LayerAloneConfig(**old).changed(classes=1 + len(new), added=(), dropout=DROPOUT)
        self.index = len(old["added"])
        config = start.config.changed(classes=start.config.classes + len(new), added=(*old["added"], len(new)))
        other = recipe.model.depth_side_from
        sided = checkpoint.open_model(other) if other else start.depth_side
        side = sided and fitted_depth_side(sided, config, (*start.own_classes, *new))
        counts_as = start.counts_as and start.counts_as | {name: name for name in new}
        classes, licence = (*start.classes, *new), licence_of(recipe, start)
        self.rest = Checkpoint(config, classes, start.state, licence, side, counts_as, start.score_offsets)

    def training_data(self) -> Dataset:
        """A photo in which no new class is labelled is left out, since nobody may have looked for one there."""

        def shows_one(entry: Entry) -> bool:
            labels = load_sample(entry, self.dataset, self.config.size, modalities=1).labels
            return bool(((labels > 0) & (labels != UNLABELLED)).any())

        train = tuple(compress(self.dataset.train, ahead(shows_one, self.dataset.train)))
        if not train:
            remedy = "in a label image 255 means unlabelled, so black and white masks need a labelmap.txt"
            raise InputError("data.new_classes", f"none of them is labelled in any photo to train on; {remedy}")
        return replace(self.dataset, train=train, left_out=self.dataset.left_out + len(self.dataset.train) - len(train))

    def build(self) -> Network:
        return self.config.build()

    def model(self, weights: dict[str, Tensor]) -> Checkpoint:
        return replace(self.rest, state=self.rest.state | renamed(weights, {"^layer": f"added.{self.index}"}))


def _check(recipe: Recipe, start: Checkpoint) -> None:
    if start.architecture != "compact" or start.config.modalities > 1:
        raise InputError("model.start_from", "must be a compact RGB network, as the bundled ones are, to add a class")
    if changed := list(recipe.model.model_extra or {}):
        raise InputError(f"model.{changed[0]}", "cannot change while a class is added; leave it out")
    new = {name.casefold() for name in recipe.data.new_classes}
    if known := [name for name in (*start.classes, *start.own_classes) if name.casefold() in new]:
        reported = "" if known[0] in start.classes else f" and reports it as {start.counts_as[known[0]]!r}"
        remedy = "; `indoor-fine` reports every class of the bundled network" if reported else ""
        raise InputError("data.new_classes", f"the model already knows {known[0]!r}{reported}{remedy}")
