"""The network that a recipe describes, fresh or from a checkpoint."""

from dataclasses import asdict, fields, replace

import numpy as np
import torch
from pydantic import TypeAdapter, ValidationError
from torch import nn

from panoseg import catalog, checkpoint, networks
from panoseg.checkpoint import Checkpoint
from panoseg.errors import InputError
from panoseg.networks import Config, DepthSideConfig, PanoSAMicConfig
from panoseg.networks.panosamic.config import STRIDE
from panoseg_training.datasets import Dataset
from panoseg_training.recipe import Model
from panoseg_training.samples import load_sample
from panoseg_training.text import explain

# How many panoramas the depth threshold is measured on.
DEPTH_SAMPLE = 64
# What the names of a depth side's tensors start with, in a head's state.
DEPTH_SIDE = "depth_side."


def read_start(model: Model) -> Checkpoint | None:
    if model.start_from is None:
        return None
    start = checkpoint.read(catalog.locate(model.start_from))
    if (found := networks.architecture_of(start.config)) != model.architecture:
        raise InputError("model.start_from", f"is a {found} model; set model.architecture to that")
    return without_depth_side(start)


def without_depth_side(model: Checkpoint) -> Checkpoint:
    """A head is always trained alone."""
    if not (isinstance(model.config, PanoSAMicConfig) and model.config.depth_side):
        return model
    state = {name: tensor for name, tensor in model.state.items() if not name.startswith(DEPTH_SIDE)}
    return replace(model, config=replace(model.config, modalities=1, depth_side_width=0), state=state)


def read_depth_side(name: str, config: Config, classes: tuple[str, ...]) -> Checkpoint:
    """The depth side that a model is or has, checked against the head that it will join."""
    side = checkpoint.read(catalog.locate(name))
    if isinstance(side.config, PanoSAMicConfig) and side.config.depth_side:
        state = {key.removeprefix(DEPTH_SIDE): value for key, value in side.state.items() if key.startswith(DEPTH_SIDE)}
        side = replace(side, config=side.config.depth_side, state=state)
    if not isinstance(side.config, DepthSideConfig):
        raise InputError("model.depth_side_from", f"{name} has no depth side")
    if not (isinstance(config, PanoSAMicConfig) and config.narrow and config.modalities == 1):
        raise InputError("model.depth_side_from", "needs a narrow PanoSAMic head that learns from RGB alone")
    if side.classes != classes:
        raise InputError("model.depth_side_from", f"has other classes: {', '.join(side.classes)}")
    if (needed := tuple(STRIDE * length for length in side.config.size)) != config.size:
        raise InputError("model.depth_side_from", f"needs model.size = {list(needed)}")
    return side


def with_depth_side(head: Checkpoint, side: Checkpoint) -> Checkpoint:
    assert isinstance(head.config, PanoSAMicConfig)
    assert isinstance(side.config, DepthSideConfig)
    config = replace(
        head.config,
        modalities=side.config.modalities,
        depth_side_width=side.config.width,
        depth_threshold_m=side.config.depth_threshold_m,
    )
    return replace(head, config=config, state=head.state | {DEPTH_SIDE + key: side.state[key] for key in side.state})


def model_config(model: Model, dataset: Dataset, start: Checkpoint | None = None) -> Config:
    config_type, _ = networks.ARCHITECTURES[model.architecture]
    given = model.model_extra or {}
    known = [field.name for field in fields(config_type) if field.name not in ("classes", "depth_side_width")]
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"model.{unknown[0]}", f"is not a known key; {model.architecture} has {', '.join(known)}")
    values = (asdict(start.config) if start else {}) | given | {"classes": len(dataset.classes)}
    try:
        config: Config = TypeAdapter(config_type).validate_python(values)
    except ValidationError as error:
        raise InputError("recipe", explain(error, "model")) from None
    if isinstance(config, PanoSAMicConfig) and config.modalities > 1 and "depth_threshold_m" not in values:
        return replace(config, depth_threshold_m=_depth_threshold(dataset, config.size))
    return config


def load_start(trained: nn.Module, config: Config, classes: tuple[str, ...], start: Checkpoint) -> None:
    """Copies the checkpoint's weights. Of those that depend on the classes, only rows of namesakes carry over."""
    state = trained.state_dict()
    with torch.device("meta"):
        wider = networks.build(replace(config, classes=config.classes + 1), pretrained=False).trained.state_dict()
    for name, tensor in state.items():
        source = start.state.get(name)
        if classes == start.classes or wider[name].shape == tensor.shape:
            if source is None or source.shape != tensor.shape:
                raise InputError("model.start_from", f"has no weights that fit {name}; change fewer [model] keys")
            tensor.copy_(source)
        elif source is not None and source.shape[1:] == wider[name].shape[1:] == tensor.shape[1:]:
            for row, class_name in enumerate(classes):
                if class_name in start.classes:
                    tensor[row] = source[start.classes.index(class_name)]


def _depth_threshold(dataset: Dataset, size: tuple[int, int]) -> float:
    """The 99.5th percentile of the training depths, to 0.1 m."""
    entries = dataset.train[:: -(-len(dataset.train) // DEPTH_SAMPLE)]
    maps = (load_sample(entry, dataset, size, modalities=2).depth for entry in entries)
    depths = np.concatenate([depth[depth > 0].numpy() for depth in maps if depth is not None])
    return max(round(float(np.percentile(depths, 99.5)), 1), 0.1)
