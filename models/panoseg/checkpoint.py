"""Reading and writing trained weights.

Ours are one safetensors file whose metadata holds, under "panoseg", a `Description` as JSON. The PanoSAMic authors'
safetensors and .pth files are read too.
"""

import pickle
from dataclasses import asdict, dataclass, replace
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
from panoseg.networks import ARCHITECTURES, Config, architecture_of
from panoseg.networks.panosamic import PanoSAMicConfig, released

# Version 2 added config fields, whose defaults are what version 1 meant.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    classes: tuple[str, ...]
    state: dict[str, Tensor]
    licence: str = ""

    def __post_init__(self) -> None:
        if len(self.classes) != self.config.classes:
            raise ValueError(f"{len(self.classes)} class names were given for {self.config.classes} classes")


class Description(BaseModel):
    """Everything about a model but its tensors. Checkpoints and exports both store one."""

    format_version: int
    architecture: str
    config: dict[str, Any]
    classes: tuple[str, ...]
    licence: str


def describe(checkpoint: Checkpoint) -> str:
    return Description(
        format_version=FORMAT_VERSION,
        architecture=architecture_of(checkpoint.config),
        config=asdict(checkpoint.config),
        classes=checkpoint.classes,
        licence=checkpoint.licence,
    ).model_dump_json()


def from_description(text: str, state: dict[str, Tensor]) -> Checkpoint:
    description = Description.model_validate_json(text)
    if description.format_version > FORMAT_VERSION:
        raise ValueError(f"its format version is {description.format_version}: upgrade panoseg to read it")
    config_type, _ = ARCHITECTURES[description.architecture]
    config: Config = TypeAdapter(config_type).validate_python(description.config)
    return Checkpoint(config, description.classes, state, description.licence)


def write(checkpoint: Checkpoint, path: Path) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in checkpoint.state.items()}
    with atomic_path(path) as partial:
        # save_file would let no other user read it, such as the one in a container.
        partial.write_bytes(save(tensors, metadata={"panoseg": describe(checkpoint)}))


def open_model(model: str) -> Checkpoint:
    """The checkpoint behind a name or path, with the depth threshold that the name may end in."""
    name, threshold = catalog.split_setting(model)
    found = read(catalog.locate(name))
    if threshold is None:
        return found
    if not isinstance(found.config, PanoSAMicConfig):
        raise ModelError(f"{name} is not a PanoSAMic model, and has no depth threshold")
    return replace(found, config=replace(found.config, depth_threshold_m=threshold))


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
