"""Weights from the Hugging Face hub, and the folder for what panoseg derives from them."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from panoseg.errors import ModelError
from panoseg.files import atomic_path

if TYPE_CHECKING:
    from torch import Tensor


def download(repo: str, filename: str = "model.safetensors") -> Path:
    """The file's place in the hub's cache. A file that is there already costs no request."""
    cached = try_to_load_from_cache(repo, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repo, filename))
    except Exception as error:  # The hub's errors and its HTTP library's share no base class.
        raise ModelError(f"cannot download {filename} from the Hugging Face repository {repo}: {error}") from error


def cache_folder() -> Path:
    folder = Path(os.environ.get("PANOSEG_CACHE") or Path.home() / ".cache" / "panoseg")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached_tensors(name: str, make: "Callable[[], dict[str, Tensor]]") -> "dict[str, Tensor]":
    """What `make` gives, kept on disk. It is made again if the file is damaged, or if the encoders' code changes."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file, save_file

    code = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("networks/encoders/*.*")))
    path = cache_folder() / f"{Path(name).name}-{hashlib.sha256(code).hexdigest()[:12]}.safetensors"
    with suppress(OSError, SafetensorError):
        return load_file(path)
    with atomic_path(path) as partial:
        save_file(tensors := make(), partial)
    return tensors
