"""Graphs run by ONNX Runtime, reading and writing torch's own memory on either device."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from panoseg import cache, checkpoint
from panoseg.backends import Output, export
from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import DeviceError, ModelError
from panoseg.networks.depth import with_blanks
from panoseg.networks.encoders import EncoderConfig
from panoseg.networks.encoders.int8 import integers_suffix
from panoseg.options import BackendName

CUDA = "CUDAExecutionProvider"


class Graph:
    """One ONNX file as a function of tensors. If its batch size is fixed, it takes a batch one member at a time."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self.session, self.runtime = _session(path, runtime), runtime
        self.shapes = {source.name: source.shape for source in self.session.get_inputs()}

    def __call__(self, *inputs: Tensor) -> dict[str, Tensor]:
        device, count = self.runtime.device, len(inputs[0])
        outputs = {
            output.name: torch.empty(count, *output.shape[1:], device=device) for output in self.session.get_outputs()
        }
        tensors = dict(zip(self.shapes, (tensor.contiguous() for tensor in inputs), strict=True)) | outputs
        if self.runtime.on_gpu:  # The session has a stream of its own.
            torch.cuda.synchronize(device)
        step = 1 if self.shapes["images"][0] == 1 else count
        for members in zip(*(tensor.split(step) for tensor in tensors.values()), strict=True):
            binding = self.session.io_binding()
            for name, tensor in zip(tensors, members, strict=True):
                bind = binding.bind_output if name in outputs else binding.bind_input
                bind(name, device.type, device.index or 0, np.float32, tensor.shape, tensor.data_ptr())
            self.session.run_with_iobinding(binding)
            binding.synchronize_outputs()
        return outputs

    def listed(self, *inputs: Tensor) -> list[Tensor]:
        return list(self(*inputs).values())


class OnnxBackend:
    name: BackendName = "onnx"

    def __init__(self, source: Checkpoint, graphs: list[Graph], runtime: Runtime, encoder: Graph | None = None) -> None:
        """The first graph is for the fewest modalities, and the last for the most.

        If they take features and no `encoder` is given, the encoder runs in PyTorch.
        """
        self.config, self.classes, self.licence = source.whole_config, source.classes, source.licence
        self.score_offsets = source.score_offsets
        self.graphs, self.runtime, frozen = graphs, runtime, self.config.frozen
        self.encoder: Callable[[Tensor], list[Tensor]] | None = encoder.listed if encoder else None
        # A graph has no 16-bit floats, whatever was asked for.
        self.precision = "fp32-tuned" if frozen and frozen.encoder.padded else "fp32"
        if frozen and encoder and runtime.int8_for(frozen.encoder):
            self.precision = "int8"
        elif frozen and not encoder and "taps" in graphs[0].shapes:
            self.encoder, self.precision = frozen_encoder(frozen.encoder, runtime), runtime.precision_of(self.config)

    def __call__(self, images: Tensor) -> Output:
        graph = self.graphs[0 if images.shape[1] == self.config.needed_modalities else -1]
        if graph.shapes["images"][1] == self.config.modalities > images.shape[1]:
            images = with_blanks(images, self.config.modalities)
        if not (self.config.frozen and self.encoder):
            found = graph(images)
            return Output(found["logits"], found.get("last_tap"), found.get("outdoor_cells"))
        with self.runtime.computing():
            features = self.config.frozen.encode(self.encoder, images, self.runtime.images_per_pass)
        found = graph(images, features)
        return Output.of(found["logits"], features, self.config, found.get("outdoor_cells"))

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        self(images)


def open_export(folder: Path, runtime: Runtime) -> OnnxBackend:
    try:
        source = checkpoint.from_description((folder / export.DESCRIPTION).read_text(encoding="utf-8"), state={})
    except (KeyError, ValueError) as error:
        raise ModelError(f"cannot read {folder / export.DESCRIPTION}: {error}") from error
    return OnnxBackend(source, [Graph(folder / export.GRAPH, runtime)], runtime)


def open_checkpoint(source: Checkpoint, name: str, runtime: Runtime) -> OnnxBackend:
    """The encoder is a graph of its own, so that models can share it."""
    digest = hashlib.sha256(checkpoint.describe(source).model_dump_json().encode())
    for _, tensor in sorted(source.whole_state.items()):
        digest.update(tensor.float().contiguous().numpy().data)
    folder = _cached(name, digest.hexdigest(), partial(export.write_trained_part, source))
    graphs, frozen = [Graph(path, runtime) for path in sorted(folder.glob("*.onnx"))], source.config.frozen
    if not frozen or frozen.encoder.padded:  # PyTorch runs the released heads' SAM in less memory.
        return OnnxBackend(source, graphs, runtime)
    return OnnxBackend(source, graphs, runtime, _shared_encoder(frozen.encoder, runtime))


_encoders: WeakValueDictionary[object, Graph] = WeakValueDictionary()


def _shared_encoder(config: EncoderConfig, runtime: Runtime) -> Graph:
    graph = _encoders.get((config, runtime))
    if graph is None:
        int8 = runtime.int8_for(config)
        name = f"{config.kind}-{config.size[1]}{integers_suffix() if int8 else ''}"
        folder = _cached(name, repr(config), partial(export.write_encoder, config, int8))
        graph = _encoders[config, runtime] = Graph(folder / export.GRAPH, runtime)
    return graph


def _cached(name: str, made_from: str, write: Callable[[Path], None]) -> Path:
    try:
        return cache.entry(f"onnx-{name}", made_from + cache.code_key(), write)
    except OSError as error:
        raise ModelError(
            f"cannot keep the ONNX graphs of {name} ({error}): set PANOSEG_CACHE to a writable folder"
        ) from error


def _session(graph: Path, runtime: Runtime) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Threads that spin after a run would take the cores from torch's, which run next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    cuda = (CUDA, {"device_id": runtime.device.index, "use_tf32": int(not runtime.exact)})
    if runtime.on_gpu and CUDA not in onnxruntime.get_available_providers():
        raise DeviceError("this ONNX Runtime has no CUDA provider: install the extra onnx-gpu in place of onnx")
    try:
        session = onnxruntime.InferenceSession(graph, options, [cuda if runtime.on_gpu else "CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise ModelError(f"cannot load {graph}: {error}") from error
    if runtime.on_gpu and CUDA not in session.get_providers():
        raise DeviceError("ONNX Runtime could not start its CUDA provider, and would have run on the CPU")
    return session
