"""ONNX exports, traced from the modules that PyTorch runs.

An export is a folder: `model.onnx`, its weights in `model.onnx.data`, and the model's description in `panoseg.json`.
"""

import logging
import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import torch
from torch import Tensor, nn

from panoseg import catalog, checkpoint
from panoseg.backends.pytorch import frozen_encoder, infer, restore
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import DeviceError, ModelError
from panoseg.networks import Config, Network, architecture_of, needed_modalities, sam_encoder
from panoseg.networks.depth_side import with_blanks
from panoseg.networks.panosamic import PanoSAMic

Part = Literal["whole", "decoder"]

GRAPH = "model.onnx"
DESCRIPTION = "panoseg.json"
OPSET = 23


class _Whole(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            tensor for tensor in infer(self.network, _complete(images, self.network.config)) if tensor is not None
        )


class _Decoder(nn.Module):
    def __init__(self, network: PanoSAMic) -> None:
        super().__init__()
        self.head, self.decode, self.config = network.head, network.decode, network.config

    def forward(self, images: Tensor, taps: Tensor) -> Tensor:
        return self.decode(taps, _complete(images, self.config))


def _complete(images: Tensor, config: Config) -> Tensor:
    """A graph cannot leave out its depth side, so that is given blanks for whatever was not uploaded."""
    return with_blanks(images, config.modalities) if needed_modalities(config) < config.modalities else images


def require_onnx() -> None:
    if not (find_spec("onnxruntime") and find_spec("onnxscript")):
        raise DeviceError("ONNX needs panoseg's extra `onnx` or, for a GPU, `onnx-gpu`: pip install '.[onnx]'")


def export(model: str | os.PathLike[str], out: Path, part: Part = "whole") -> None:
    """Export a model by name or path. With `part="decoder"`, its frozen encoder stays in PyTorch."""
    heads = catalog.heads_of(os.fspath(model))
    if len(heads) > 1:
        raise ModelError(f"{model} is a set of heads: export one of {', '.join(heads)}")
    write_export(checkpoint.open_model(heads[0]), out, part)


def write_export(source: Checkpoint, out: Path, part: Part) -> None:
    require_onnx()
    from onnxscript.optimizer import fold_constants, remove_unused_nodes

    runtime = Runtime(torch.device("cpu"), torch.float32, exact=False)
    network, config = restore(source, runtime), source.config
    module: nn.Module
    inputs: dict[str, tuple[int, ...]] = {"images": (config.modalities, 3, *config.size)}
    if part == "whole":
        if isinstance(network, PanoSAMic):
            network.encoder = frozen_encoder(network.config, runtime)
        module = _Whole(network)
    elif isinstance(network, PanoSAMic):
        module, inputs["taps"] = _Decoder(network), network.config.taps_shape
    else:
        raise ModelError(
            f"a {architecture_of(config)} network has no frozen encoder to leave out: export the whole network"
        )
    axes = {name: {0: "batch"} for name in inputs}
    if needed_modalities(config) < config.modalities:
        axes["images"][1] = "modalities"

    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out) as partial, warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(torch.empty(2, *shape) for shape in inputs.values()),  # An example of one would fix the batch size.
            input_names=list(inputs),
            output_names=["logits", "last_tap"] if part == "whole" and sam_encoder(config) else ["logits"],
            dynamic_shapes=tuple(axes.values()),
            opset_version=OPSET,
            optimize=False,  # Its rewrites take half of the time. ONNX Runtime makes its own as it loads.
            verbose=False,
        )
        assert program is not None
        fold_constants(program.model)
        remove_unused_nodes(program.model)
        program.save(Path(partial, GRAPH), external_data=True)
        Path(partial, DESCRIPTION).write_text(checkpoint.describe(source), encoding="utf-8")
        # The description marks an export as complete, so it moves last.
        for file in sorted(Path(partial).iterdir(), key=lambda file: file.name == DESCRIPTION):
            file.replace(out / file.name)
