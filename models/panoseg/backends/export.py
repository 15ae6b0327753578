"""ONNX exports, traced from the modules that PyTorch runs.

An export is a folder: `model.onnx`, its weights in `model.onnx.data`, and the model's description in `panoseg.json`.
It takes any batch size, which makes it five times as slow to trace, since torch then works out each shape as a formula.
The graphs that the ONNX back end makes for itself therefore take one panorama.
"""

import logging
import os
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg import catalog, checkpoint
from panoseg.backends.pytorch import Model
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import DeviceError, ModelError
from panoseg.networks import Config
from panoseg.networks.depth import with_blanks
from panoseg.networks.encoders import EncoderConfig
from panoseg.networks.encoders.dinov2 import DinoBlock
from panoseg.networks.encoders.int8 import Int8Linear

Part = Literal["whole", "decoder"]

GRAPH = "model.onnx"
DESCRIPTION = "panoseg.json"
OPSET = 23
_RUNTIME = Runtime(torch.device("cpu"), torch.float32, exact=False)


class _Graph(nn.Module):
    def __init__(self, model: Model, fills_modalities: bool = False) -> None:
        super().__init__()
        self.model, self.fills_modalities = model, fills_modalities

    def forward(self, images: Tensor, taps: Tensor | None = None) -> tuple[Tensor, ...]:
        if self.fills_modalities:  # A graph cannot leave out its depth side.
            images = with_blanks(images, self.model.config.modalities)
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
    source = checkpoint.open_model(heads[0])
    config = source.whole_config
    if part == "decoder" and not config.frozen:
        raise ModelError(f"a {source.architecture} network has no frozen encoder to leave out: export it whole")
    require_onnx()
    network, optional_depth = Model(source, _RUNTIME), config.needed_modalities < config.modalities
    graph = _Graph(network.load_encoder() if part == "whole" else network, optional_depth)
    inputs = _inputs(config, 2, config.modalities, part)  # An example of one would fix the batch size.
    axes = {name: {0: "batch"} for name in inputs}
    if optional_depth:
        axes["images"][1] = "modalities"
    is_sam = bool(config.frozen and config.frozen.encoder.spec.is_sam)
    outputs = ["logits", *["last_tap"] * (part == "whole" and is_sam), "outdoor_cells"]

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out) as partial:
        _trace(graph, inputs, Path(partial, GRAPH), outputs, axes)
        Path(partial, DESCRIPTION).write_text(checkpoint.describe(source).model_dump_json(), encoding="utf-8")
        # The description marks an export as complete, so it moves last.
        for file in sorted(Path(partial).iterdir(), key=lambda file: file.name == DESCRIPTION):
            file.replace(out / file.name)


def write_trained_part(source: Checkpoint, out: Path) -> None:
    """Writes N.onnx for one panorama with N modalities: the fewest that the network takes, and the most."""
    graph, config = _Graph(Model(source, _RUNTIME)), source.whole_config
    for count in {config.needed_modalities, config.modalities}:
        _trace(graph, _inputs(config, 1, count, "decoder"), out / f"{count}.onnx", ["logits", "outdoor_cells"])


def write_encoder(config: EncoderConfig, int8: bool, out: Path) -> None:
    """Writes the graph from one image to its four feature maps."""
    encoder = config.load(int8)
    for layer in encoder.modules():
        if isinstance(layer, Int8Linear):
            layer.weight = layer.weight.T.contiguous().T  # As ONNX Runtime reads it.
            vars(layer)["forward"] = layer.for_onnx
        elif isinstance(layer, DinoBlock):
            vars(layer)["attend"] = layer.attend_for_onnx
    _trace(encoder, {"images": torch.empty(1, 3, *config.size)}, out / GRAPH, [f"map_{index}" for index in range(4)])


def _inputs(config: Config, batch: int, modalities: int, part: Part) -> dict[str, Tensor]:
    inputs = {"images": torch.empty(batch, modalities, 3, *config.size)}
    if part == "decoder" and config.frozen:
        inputs["taps"] = torch.empty(batch, *config.frozen.features_shape)
    return inputs


def _bicubic(images: Any, size: Sequence[int], align_corners: bool, scales: object = None) -> Any:
    """Two matrix products, which ONNX Runtime runs seven times as fast as its own bicubic Resize."""
    from onnxscript import ir, opset23

    op: Any = opset23  # Its annotations are for scripts, and not for the values of a graph.
    down, across = (
        F.interpolate(torch.eye(old)[None, None], (old, new), mode="bicubic", align_corners=align_corners)[0, 0]
        for old, new in zip(images.shape[2:], size, strict=True)
    )
    rows, columns = (op.Constant(value=ir.tensor(matrix.contiguous().numpy())) for matrix in (down.T, across))
    return op.MatMul(op.MatMul(rows, images), columns)


def _trace(
    module: nn.Module,
    inputs: dict[str, Tensor],
    path: Path,
    outputs: list[str],
    axes: dict[str, dict[int, str]] | None = None,
) -> None:
    from onnxscript.optimizer import fold_constants, remove_unused_nodes

    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple(axes.values()) if axes else None,
            opset_version=OPSET,
            custom_translation_table={torch.ops.aten.upsample_bicubic2d.vec: _bicubic},
            optimize=False,  # Its rewrites take half of the time. ONNX Runtime makes its own as it loads.
            verbose=False,
        )
        assert program is not None
        fold_constants(program.model)
        remove_unused_nodes(program.model)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # These are stack traces, with this machine's paths.
        path.parent.mkdir(exist_ok=True)
        program.save(path, external_data=True)
