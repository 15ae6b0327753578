"""What a run trains, what it starts from, and how its weights become a model."""

from contextlib import suppress

import numpy as np
import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from panoseg import checkpoint
from panoseg.checkpoint import Checkpoint
from panoseg.errors import InputError
from panoseg.networks import ARCHITECTURES, Config, Network, WithDepthConfig
from panoseg_training.datasets import Dataset
from panoseg_training.datasets.loading import load_sample
from panoseg_training.recipe import Model, Recipe
from panoseg_training.text import explain

# How many panoramas the depth threshold is measured on.
DEPTH_SAMPLE = 64
# These follow from the data and the trainer, so a recipe does not set them.
DERIVED = ("classes", "normal_axes", "added")


class Plan:
    """What one run trains on which data. Here the whole network is trained, afresh or from the start model."""

    def __init__(self, recipe: Recipe, dataset: Dataset, start: Checkpoint | None) -> None:
        self.dataset, self.start = dataset, start
        self.licence = licence_of(recipe, start)
        self.counts_as = kept_folding(start, dataset.classes)
        self.own_classes = tuple(self.counts_as) or dataset.classes
        self.config = model_config(recipe.model, dataset, start).changed(classes=len(self.own_classes))
        if start and start.own_classes == self.own_classes and (added := vars(start.config).get("added")):
            self.config = self.config.changed(added=added)
        self.depth_side = None
        if name := recipe.model.depth_side_from:
            self.depth_side = fitted_depth_side(checkpoint.open_model(name), self.config, self.own_classes)
        elif start and start.depth_side and start.depth_side.config.classes_are_independent:
            with suppress(InputError):  # The recipe may change the size, or give the head depth of its own.
                self.depth_side = fitted_depth_side(start, self.config, self.own_classes)

    def training_data(self) -> Dataset:
        return self.dataset

    def build(self) -> Network:
        """The network to train, with its starting weights."""
        network = self.config.build()
        if self.start:
            load_start(network, self.config, self.own_classes, self.start)
        network.initialise(self.own_classes, pretrained=self.start is None)
        return network

    def model(self, weights: dict[str, Tensor]) -> Checkpoint:
        """The model to save, given the trained network's weights."""
        return Checkpoint(self.config, self.dataset.classes, weights, self.licence, self.depth_side, self.counts_as)


def licence_of(recipe: Recipe, start: Checkpoint | None) -> str:
    inherited = start and start.licence and f"{start.licence.removesuffix(' (inherited)')} (inherited)"
    return recipe.output.licence or inherited or ""


def kept_folding(start: Checkpoint | None, classes: tuple[str, ...]) -> dict[str, str]:
    """The new model's `counts_as`: which of `classes` each of the network's own classes is reported as.

    A folded start model, such as `indoor`, tells more classes apart than it reports. The new network goes on doing so
    for the names that stay, and reports a hidden class by itself once `classes` lists it.
    """
    if not (start and start.counts_as):
        return {}
    kept = {own: own if own in classes else name for own, name in start.counts_as.items() if {own, name} & {*classes}}
    return kept | {name: name for name in classes if name not in kept.values()}


def fitted_depth_side(model: Checkpoint, config: Config, classes: tuple[str, ...]) -> Checkpoint:
    """The depth side that `model` is or has, fitted to the network that it will join and to that network's classes."""
    side = model.depth_side or model
    if not side.config.corrects_logits:
        raise InputError("model.depth_side_from", "names a model that has no depth side")
    if side.classes != classes and side.config.classes_are_independent:
        network = (settings := side.config.changed(classes=len(classes))).build()
        load_start(network, settings, classes, side)
        side = Checkpoint(settings, classes, network.state_dict())
    if side.classes != classes:
        raise InputError("model.depth_side_from", f"has other classes: {', '.join(side.classes)}")
    try:
        WithDepthConfig(config, side.config)
    except ValueError as error:
        raise InputError("model.depth_side_from", str(error)) from None
    return side


def model_config(model: Model, dataset: Dataset, start: Checkpoint | None = None) -> Config:
    """The network's settings. Those of the start model are the defaults for the recipe's."""
    given, architecture = model.model_extra or {}, model.architecture
    if architecture == "panosamic" and (given.get("projection") or (start and start.architecture == "compact")):
        architecture = "compact"
    if architecture not in ARCHITECTURES:
        raise InputError("model.architecture", f"must be one of {', '.join(ARCHITECTURES)}, not {architecture!r}")
    if start and start.architecture != architecture:
        raise InputError("model.start_from", f"is a {start.architecture} model; set model.architecture to that")
    adapter = TypeAdapter(ARCHITECTURES[architecture])
    known = [key for key in adapter.json_schema()["properties"] if key not in DERIVED]
    if unknown := [key for key in given if key not in known and given[key] is not None]:
        raise InputError(f"model.{unknown[0]}", f"is not a known key; {architecture} has {', '.join(known)}")
    values = {key: value for key, value in (vars(start.config) if start else {}).items() if key in known} | given
    try:
        config = adapter.validate_python(values | {"classes": len(dataset.classes)})
    except ValidationError as error:
        raise InputError("recipe", explain(error, "model")) from None
    if config.frozen and config.modalities > 1 and "depth_threshold_m" not in values:
        return config.changed(depth_threshold_m=_depth_threshold(dataset, config.size))
    return config


def load_start(network: Network, config: Config, classes: tuple[str, ...], start: Checkpoint) -> None:
    """Copies the start model's weights. A tensor with a row for each class keeps the rows of the classes that stay."""
    state = network.state_dict()
    with torch.device("meta"):
        wider = config.changed(classes=config.classes + 1).build().state_dict()
    for name, tensor in state.items():
        source = start.state.get(name)
        if classes == start.own_classes or wider[name].shape == tensor.shape:
            if source is None or source.shape != tensor.shape:
                raise InputError("model.start_from", f"has no weights that fit {name}; change fewer [model] keys")
            tensor.copy_(source)
        elif source is not None and source.shape[1:] == wider[name].shape[1:] == tensor.shape[1:]:
            for row, class_name in enumerate(classes):
                if class_name in start.own_classes[: len(source)]:  # An added class has no row in the classifier.
                    tensor[row] = source[start.own_classes.index(class_name)]


def _depth_threshold(dataset: Dataset, size: tuple[int, int]) -> float:
    """The 99.5th percentile of the training depths, to 0.1 m."""
    entries = dataset.train[:: -(-len(dataset.train) // DEPTH_SAMPLE)]
    maps = (load_sample(entry, dataset, size, modalities=2).depth for entry in entries)
    depths = np.concatenate([depth[depth > 0].numpy() for depth in maps if depth is not None])
    return max(round(float(np.percentile(depths, 99.5)), 1), 0.1)
