"""Short keys for everything that a result depends on, which tell a rerun whether it is still current."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from panoseg import catalog
from panoseg.cache import code_key
from panoseg.options import Options
from panoseg_service.settings import ModelSettings


def run_fingerprint(model: str, options: Options, settings: ModelSettings) -> str:
    """Changes with the options, the model's files, or the library's code, whether or not its version does."""
    weights = catalog.locate(catalog.split_setting(model)[0])
    files = sorted(weights.iterdir()) if weights.is_dir() else [weights]
    asked = options.model_dump(exclude={"model"})
    return fingerprint(f"{code_key()} {model} {asked} {settings.backend} {settings.precision}", files)


def fingerprint(text: str, files: Iterable[Path]) -> str:
    """Like make and rsync, this knows a file by its place, size and time, so a rerun reads no photo."""
    stats = [(path.resolve(), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    return hashlib.sha256(ascii((text, stats)).encode()).hexdigest()
