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
from panoseg.backends.pytorch import Model
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import DeviceError, ModelError
from panoseg.networks.depth import with_blanks

Part = Literal["whole", "decoder"]

GRAPH = "model.onnx"
DESCRIPTION = "panoseg.json"
OPSET = 23


class _Graph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor, taps: Tensor | None = None) -> tuple[Tensor, ...]:
        config = self.model.config
        if config.needed_modalities < config.modalities:  # A graph cannot leave out its depth side.
            images = with_blanks(images, config.modalities)
        logits, sam_features, outdoors = self.model(images, taps)
        return tuple(part for part in (logits, sam_features if taps is None else None, outdoors) if part is not None)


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
    model = Model(source, runtime)
    config = model.config
    inputs: dict[str, tuple[int, ...]] = {"images": (config.modalities, 3, *config.size)}
    if part == "whole":
        model.load_encoder()
    elif config.frozen:
        inputs["taps"] = config.frozen.features_shape
    else:
        raise ModelError(f"a {source.architecture} network has no frozen encoder to leave out: export it whole")
    is_sam = bool(config.frozen and config.frozen.encoder.spec.is_sam)
    axes = {name: {0: "batch"} for name in inputs}
    if config.needed_modalities < config.modalities:
        axes["images"][1] = "modalities"

    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out) as partial, warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Graph(model).eval(),
            tuple(torch.empty(2, *shape) for shape in inputs.values()),  # An example of one would fix the batch size.
            input_names=list(inputs),
            output_names=["logits", *["last_tap"] * (part == "whole" and is_sam), "outdoors"],
            dynamic_shapes=tuple(axes.values()),
            opset_version=OPSET,
            optimize=False,  # Its rewrites take half of the time. ONNX Runtime makes its own as it loads.
            verbose=False,
        )
        assert program is not None
        fold_constants(program.model)
        remove_unused_nodes(program.model)
        program.save(Path(partial, GRAPH), external_data=True)
        Path(partial, DESCRIPTION).write_text(checkpoint.describe(source).model_dump_json(), encoding="utf-8")
        # The description marks an export as complete, so it moves last.
        for file in sorted(Path(partial).iterdir(), key=lambda file: file.name == DESCRIPTION):
            file.replace(out / file.name)
