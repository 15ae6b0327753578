"""Weights from the Hugging Face hub, and the folder for what panoseg derives from them."""

import os
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from panoseg.errors import ModelError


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
