"""From a model's name to something that runs it."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from panoseg import catalog, checkpoint, hub
from panoseg.backends import Backend
from panoseg.backends.export import DESCRIPTION, Part, require_onnx, write_export
from panoseg.backends.pytorch import TorchBackend
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import DeviceError
from panoseg.options import BackendName


def open_backend(model: str, backend: BackendName, runtime: Runtime) -> Backend:
    """An export always runs in ONNX Runtime. For that back end, a checkpoint is exported once and cached."""
    if backend not in get_args(BackendName):
        raise DeviceError(f"backend must be one of {', '.join(get_args(BackendName))}, not {backend!r}")
    folder = Path(model).expanduser()
    is_export = model not in catalog.MODELS and (folder / DESCRIPTION).is_file()
    if backend == "torch" and not is_export:
        return TorchBackend(checkpoint.open_model(model), runtime)

    require_onnx()
    from panoseg.backends.onnx import OnnxBackend

    return OnnxBackend(folder if is_export else _cached_export(checkpoint.open_model(model)), runtime)


def _cached_export(source: Checkpoint) -> Path:
    # A released head leaves its encoder to PyTorch, which holds one copy for all heads and runs it in less memory.
    part: Part = "decoder" if source.config.frozen and source.config.frozen.encoder.padded else "whole"
    digest = hashlib.sha256(f"{version('panoseg')} {checkpoint.describe(source)}".encode())
    for _, tensor in sorted(source.whole_state.items()):
        digest.update(tensor.float().contiguous().numpy().data)
    folder = hub.cache_folder() / "onnx" / digest.hexdigest()[:32]
    if not (folder / DESCRIPTION).is_file():
        write_export(source, folder, part)
    return folder
