"""From a model's name to something that runs it."""

from panoseg import catalog, checkpoint
from panoseg.backends import Backend
from panoseg.backends.pytorch import TorchBackend
from panoseg.backends.runtime import Runtime
from panoseg.options import BackendName


def open_backend(model: str, backend: BackendName, runtime: Runtime) -> Backend:
    return TorchBackend(checkpoint.read(catalog.locate(model)), runtime)
