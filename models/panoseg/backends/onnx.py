"""Exports run by ONNX Runtime, reading and writing torch's own memory on either device."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from panoseg import checkpoint
from panoseg.backends import Output
from panoseg.backends.export import DESCRIPTION, GRAPH
from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.errors import DeviceError, ModelError
from panoseg.options import BackendName

CUDA = "CUDAExecutionProvider"


class OnnxBackend:
    name: BackendName = "onnx"

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        try:
            described = checkpoint.from_description((folder / DESCRIPTION).read_text(encoding="utf-8"), state={})
        except (KeyError, ValueError) as error:
            raise ModelError(f"cannot read {folder / DESCRIPTION}: {error}") from error
        self.config, self.classes, self.licence = described.whole_config, described.classes, described.licence
        self.runtime = runtime
        self.session = _session(folder / GRAPH, runtime)
        # The graph is float32, whatever was asked for. The precision applies only to an encoder left in PyTorch.
        frozen = self.config.frozen
        self.encoder, self.precision = None, "fp32-tuned" if frozen and frozen.encoder.padded else "fp32"
        if frozen and "taps" in (source.name for source in self.session.get_inputs()):
            self.encoder, self.precision = frozen_encoder(frozen.encoder, runtime), runtime.precision_of(self.config)

    def __call__(self, images: Tensor) -> Output:
        if not (self.config.frozen and self.encoder):
            found = self._run(images=images)
            return Output(found["logits"], found.get("last_tap"), found.get("outdoors"))
        with self.runtime.computing():
            features = self.config.frozen.encode(self.encoder, images, self.runtime.images_per_pass)
        found = self._run(images=images, taps=features)
        return Output.of(found["logits"], features, self.config, found.get("outdoors"))

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        self(images)

    def _run(self, **inputs: Tensor) -> dict[str, Tensor]:
        device, inputs = self.runtime.device, {name: tensor.contiguous() for name, tensor in inputs.items()}
        binding = self.session.io_binding()
        place = (device.type, device.index or 0, np.float32)
        for name, tensor in inputs.items():
            binding.bind_input(name, *place, tensor.shape, tensor.data_ptr())
        results = {}
        for output in self.session.get_outputs():
            results[output.name] = result = torch.empty(len(inputs["images"]), *output.shape[1:], device=device)
            binding.bind_output(output.name, *place, result.shape, result.data_ptr())
        if self.runtime.on_gpu:  # The session has a stream of its own.
            torch.cuda.synchronize(device)
        self.session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return results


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
