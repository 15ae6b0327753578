"""From a model's name to something that runs it."""

from pathlib import Path
from typing import get_args

from panoseg import catalog, checkpoint
from panoseg.backends import Backend
from panoseg.backends.export import DESCRIPTION, require_onnx
from panoseg.backends.pytorch import TorchBackend
from panoseg.backends.runtime import Runtime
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
    from panoseg.backends import onnx

    if is_export:
        return onnx.open_export(folder, runtime)
    return onnx.open_checkpoint(checkpoint.open_model(model), catalog.public_name(model), runtime)
