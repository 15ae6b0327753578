"""Reading and writing trained weights.

Ours are one safetensors file whose metadata holds, under "panoseg", a `Description` as JSON. The PanoSAMic authors'
safetensors and .pth files are read too. Files of earlier formats are migrated here, and nothing else knows of them.
"""

import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from panoseg import catalog
from panoseg.errors import ModelError
from panoseg.files import atomic_path
from panoseg.networks import ARCHITECTURES, Config, WithDepthConfig
from panoseg.networks.panosamic import released
from panoseg.networks.weights import renamed

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Checkpoint:
    """A network's settings and tensors. A model that takes optional depth has a second one, its depth side."""

    config: Config
    classes: tuple[str, ...]
    state: dict[str, Tensor]
    licence: str = ""
    depth_side: Checkpoint | None = None
    counts_as: dict[str, str] = field(default_factory=dict)
    """If the network tells more classes apart than `classes` names: each of them, and the one that it counts as."""
    score_offsets: dict[str, float] = field(default_factory=dict)
    """If the instances' scores are calibrated: what each class's log odds lack."""

    def __post_init__(self) -> None:
        if len(self.own_classes) != self.whole_config.classes:
            raise ValueError(f"{len(self.own_classes)} class names were given for {self.config.classes} classes")

    @property
    def own_classes(self) -> tuple[str, ...]:
        return tuple(self.counts_as) or self.classes

    @property
    def architecture(self) -> str:
        return {config: name for name, config in ARCHITECTURES.items()}[type(self.config)]

    @property
    def whole_config(self) -> Config:
        return WithDepthConfig(self.config, self.depth_side.config) if self.depth_side else self.config

    @property
    def whole_state(self) -> dict[str, Tensor]:
        if not self.depth_side:
            return self.state
        return renamed(self.state, {"^": "rgb."}) | renamed(self.depth_side.state, {"^": "side."})


class Description(BaseModel):
    """Everything about a model but its tensors. Checkpoints and exports both store one."""

    format_version: int = FORMAT_VERSION
    architecture: str
    config: dict[str, Any]
    classes: tuple[str, ...]
    licence: str = ""
    depth_side: Description | None = None
    counts_as: dict[str, str] = {}
    score_offsets: dict[str, float] = {}


def describe(model: Checkpoint) -> Description:
    return Description(
        architecture=model.architecture,
        config=vars(model.config),
        classes=model.classes,
        licence=model.licence,
        depth_side=describe(model.depth_side) if model.depth_side else None,
        counts_as=model.counts_as,
        score_offsets=model.score_offsets,
    )


def from_description(text: str, state: dict[str, Tensor]) -> Checkpoint:
    description = Description.model_validate_json(text)
    if description.format_version > FORMAT_VERSION:
        raise ValueError(f"its format version is {description.format_version}: upgrade panoseg to read it")
    return _assemble(*(_from_format_2(description, state) if description.format_version < 3 else (description, state)))


def _assemble(description: Description, state: dict[str, Tensor]) -> Checkpoint:
    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}

    config = TypeAdapter(ARCHITECTURES[description.architecture]).validate_python(description.config)
    side = _assemble(description.depth_side, part("side.")) if description.depth_side else None
    facts = description.model_dump(include={"classes", "licence", "counts_as", "score_offsets"})
    return Checkpoint(config, state=part("rgb.") if side else state, depth_side=side, **facts)


def _from_format_2(old: Description, state: dict[str, Tensor]) -> tuple[Description, dict[str, Tensor]]:
    """There, "panosamic" also meant the compact network and its depth side. Format 1 only lacks some settings."""
    if old.architecture != "panosamic":
        return old, state
    config = dict(old.config)
    if old.licence == catalog.RELEASED_LICENCE:  # This is an export of a released head.
        config["normal_axes"] = "unknown"
    if config.get("projection") is None:
        return old.model_copy(update={"config": config}), state

    names, side = {r"^decoder\.": ""}, None
    if width := config.get("depth_side_width"):
        size, threshold = [length // 4 for length in config["size"]], config["depth_threshold_m"]
        settings = {"classes": config["classes"], "size": size, "width": width, "depth_threshold_m": threshold}
        settings["modalities"], config["modalities"] = config["modalities"], 1
        side = Description(architecture="depth-side", config=settings, classes=old.classes)
        names |= {"^": "rgb.", r"^rgb\.depth_side\.": "side."}
    new = old.model_copy(update={"architecture": "compact", "config": config, "depth_side": side})
    return new, renamed(state, names)


def write(model: Checkpoint, path: Path) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.whole_state.items()}
    with atomic_path(path) as partial:
        # save_file would let no other user read it, such as the one in a container.
        partial.write_bytes(save(tensors, metadata={"panoseg": describe(model).model_dump_json()}))


def open_model(model: str) -> Checkpoint:
    """The checkpoint behind a name or path, with the depth threshold that the name may end in."""
    name, threshold = catalog.split_setting(model)
    found = read(catalog.locate(name))
    if (entry := catalog.MODELS.get(name)) and entry.weights:
        counts_as = {} if entry.classes == found.classes else catalog.COUNTS_AS
        found = replace(
            found, config=found.config.changed(views=entry.views), classes=entry.classes, counts_as=counts_as
        )
    if threshold is None:
        return found
    reader = found.depth_side or found
    if "depth_threshold_m" not in vars(reader.config):
        raise ModelError(f"{name} is not a PanoSAMic model, and has no depth threshold")
    reader = replace(reader, config=reader.config.changed(depth_threshold_m=threshold))
    return replace(found, depth_side=reader) if found.depth_side else reader


def read(path: Path) -> Checkpoint:
    try:
        tensors, metadata = _read_tensors(path)
        if "panoseg" in metadata:
            return from_description(metadata["panoseg"], tensors)
        if not released.is_released(tensors):
            raise ValueError("it is neither from panoseg-train nor a released PanoSAMic head")
        config, state = released.convert(tensors)
        return Checkpoint(config, catalog.released_classes(config.classes), state, catalog.RELEASED_LICENCE)
    except pickle.UnpicklingError as error:
        raise ModelError(f"cannot read the checkpoint {path}: it is damaged, or holds more than tensors") from error
    except KeyError as error:
        raise ModelError(f"cannot read the checkpoint {path}: {error} is missing or unknown") from error
    except (OSError, EOFError, RuntimeError, SafetensorError, ValueError) as error:
        raise ModelError(f"cannot read the checkpoint {path}: {error}") from error


def _read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    if path.suffix in (".pth", ".pt"):
        saved = torch.load(path, map_location="cpu", weights_only=True)
        return saved.get("model", {}) if isinstance(saved, dict) else {}, {}
    with safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
