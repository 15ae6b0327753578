"""The network that a recipe describes, fresh or from a checkpoint."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import TypeAdapter, ValidationError

from panoseg import checkpoint
from panoseg.checkpoint import Checkpoint
from panoseg.errors import InputError
from panoseg.networks import ARCHITECTURES, Config, Network, WithDepthConfig
from panoseg_training.datasets import Dataset
from panoseg_training.datasets.loading import load_sample
from panoseg_training.recipe import Model
from panoseg_training.text import explain

# How many panoramas the depth threshold is measured on.
DEPTH_SAMPLE = 64
# These follow from the data and the trainer, so a recipe does not set them.
DERIVED = ("classes", "normal_axes")


def read_start(model: Model) -> Checkpoint | None:
    """A head is always trained alone, so its depth side is left behind."""
    return replace(checkpoint.open_model(model.start_from), depth_side=None) if model.start_from else None


def kept_folding(start: Checkpoint | None, classes: tuple[str, ...]) -> dict[str, str]:
    """A network that tells more classes apart than its model names goes on doing so, for the names that stay."""
    if not (start and start.counts_as):
        return {}
    kept = {own: own if own in classes else name for own, name in start.counts_as.items() if {own, name} & {*classes}}
    return kept | {name: name for name in classes if name not in kept.values()}


def read_depth_side(name: str, config: Config, classes: tuple[str, ...]) -> Checkpoint:
    """The depth side that a model is or has, checked against the network that it will join."""
    model = checkpoint.open_model(name)
    side = model.depth_side or model
    if not side.config.corrects_logits:
        raise InputError("model.depth_side_from", f"{name} has no depth side")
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
    given, architecture = model.model_extra or {}, model.architecture
    if architecture == "panosamic" and (given.get("projection") or (start and start.architecture == "compact")):
        architecture = "compact"
    if start and start.architecture != architecture:
        raise InputError("model.start_from", f"is a {start.architecture} model; set model.architecture to that")
    if architecture not in ARCHITECTURES:
        raise InputError("model.architecture", f"must be one of {', '.join(ARCHITECTURES)}, not {architecture!r}")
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
    """Copies the checkpoint's weights. Of those that depend on the classes, only rows of namesakes carry over."""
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
                if class_name in start.own_classes:
                    tensor[row] = source[start.own_classes.index(class_name)]


def _depth_threshold(dataset: Dataset, size: tuple[int, int]) -> float:
    """The 99.5th percentile of the training depths, to 0.1 m."""
    entries = dataset.train[:: -(-len(dataset.train) // DEPTH_SAMPLE)]
    maps = (load_sample(entry, dataset, size, modalities=2).depth for entry in entries)
    depths = np.concatenate([depth[depth > 0].numpy() for depth in maps if depth is not None])
    return max(round(float(np.percentile(depths, 99.5)), 1), 0.1)
