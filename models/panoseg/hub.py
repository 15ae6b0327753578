"""Weights from the Hugging Face hub."""

import logging
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from panoseg.errors import ModelError

# With a fixed commit, a change to a repository can change neither an answer nor an offline start.
_COMMITS = {
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam-vit-base": "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    "facebook/sam-vit-large": "6851e0441005b0fb96f2cc4dfac472f3d1b14af1",
    "facebook/sam-vit-huge": "87aecf0df4ce6b30cd7de76e87673c49644bdf67",
    "microsoft/resnet-18": "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
}
_LONGEST_WAIT_SECONDS = 24 * 3600
logger = logging.getLogger(__name__)


def revision(repo: str) -> str:
    return _COMMITS.get(repo, "main")


def download(repo: str, filename: str = "model.safetensors") -> Path:
    """A safetensors file's place in the hub's cache. A sound file that is there already costs no request.

    Where no commit is fixed, or the hub cannot be reached, the newest copy from any commit will do.
    """
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")
    copies = {commit.name: commit / filename for commit in snapshots.glob("*") if (commit / filename).exists()}
    sound = sorted(filter(_opens, copies.values()), key=lambda path: path.stat().st_mtime)
    damaged = [path for path in copies.values() if path not in sound]
    if usable := [path for path in sound if repo not in _COMMITS or path == copies.get(_COMMITS[repo])]:
        return usable[-1]
    from huggingface_hub import hf_hub_download  # Unlike the constants, this is slow to import.

    _bound_the_wait()
    try:
        return Path(hf_hub_download(repo, filename, revision=revision(repo), force_download=bool(damaged)))
    except Exception as error:  # The hub's errors and its HTTP library's share no base class.
        problem = f"cannot download {filename} from the Hugging Face repository {repo}: {error}"
        if not sound:
            raise ModelError(problem + "".join(f" (the copy {path} is damaged)" for path in damaged)) from error
        logger.warning("Using %s, as panoseg %s", sound[-1], problem)
        return sound[-1]


def transformers_model(kind: Any, repo: str, **options: object) -> Any:
    """One of transformers' model classes, with the repository's weights."""
    _bound_the_wait()
    return kind.from_pretrained(repo, revision=revision(repo), **options)


def _bound_the_wait() -> None:
    """Users of a mirror may set HF_HUB_ETAG_TIMEOUT to decades. The hub's HTTP library overflows past 24 days."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)


def _opens(path: Path) -> bool:
    """safetensors checks the header, and that the file is as long as the header says."""
    try:
        with safe_open(path, "np"):
            return True
    except OSError, SafetensorError:
        return False
