"""What panoseg derives from weights and keeps on disk: integer weights, SAM's padding and ONNX exports.

Each entry is a file or folder named NAME-KEY-CHECKSUM. The key is a hash of all that the entry was made from, and the
checksum is that of its bytes, so an outdated or damaged entry is never used.
"""

import functools
import hashlib
import logging
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

# Two installations can then share the folder, as they do during an upgrade.
VERSIONS_KEPT = 2
UNUSED_DAYS = 30

_ENTRY = re.compile(r"(?P<name>.+)-[0-9a-f]{16}-[0-9a-f]{8}")
_PARTIAL = ".panoseg-partial-"
logger = logging.getLogger(__name__)


def folder() -> Path:
    return Path(os.environ.get("PANOSEG_CACHE") or Path.home() / ".cache" / "panoseg")


def code_key(pattern: str = "**/*.py") -> str:
    """A hash of the library's own files, which changes with any edit, whether or not the version number does."""
    files = sorted(Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def entry(name: str, made_from: str, write: Callable[[Path], object]) -> Path:
    """The file or folder that `write` made for this name and source. It is written now if no sound one is there."""
    root, stem = folder(), f"{name[:50]}-{hashlib.sha256(made_from.encode()).hexdigest()[:16]}"
    root.mkdir(parents=True, exist_ok=True)
    for path in [path for path in root.iterdir() if path.name.startswith(stem)]:
        if path.name == f"{stem}-{_checksum(path)}":
            with suppress(OSError):  # A cache that is read-only can still be used.
                os.utime(path)
            return path
        logger.warning("%s is damaged, and will be made again.", path)
        _remove(path)

    with TemporaryDirectory(prefix=_PARTIAL, dir=root) as partial:
        write(made := Path(partial, "entry"))
        path = root / f"{stem}-{_checksum(made)}"
        try:
            made.rename(path)
        except OSError:
            if not path.exists():  # Otherwise another process has just made the same entry.
                raise
    with suppress(FileNotFoundError):  # Another process may be clearing up too.
        _remove_stale(root)
    return path


def tensors(name: str, made_from: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """What `make` gives, as an entry that also depends on the encoders' code and on the picture that tunes them."""
    from safetensors.torch import load_file, save

    make = functools.cache(make)
    try:
        made_from += code_key("networks/encoders/*.py") + code_key("bundled/sample.jpg")
        return load_file(entry(name, made_from, lambda path: path.write_bytes(save(make()))))
    except OSError as error:
        logger.warning("Cannot keep %s for the next start (%s). Set PANOSEG_CACHE to a writable folder.", name, error)
        return make()


def _checksum(path: Path) -> str:
    checksum = 0
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            while block := stream.read(1 << 18):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _remove_stale(root: Path) -> None:
    """Nothing is removed that panoseg did not name, as the folder is the user's choice."""
    names = []
    for used, path in sorted(((path.stat().st_mtime, path) for path in root.iterdir()), reverse=True):
        days = (time.time() - used) / 86400
        if parts := _ENTRY.fullmatch(path.name):
            names.append(parts["name"])
            stale = days > UNUSED_DAYS or names.count(parts["name"]) > VERSIONS_KEPT
        else:
            stale = path.name.startswith(_PARTIAL) and days > 1  # It was left by a process that was killed.
        if stale:
            _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):  # Another process or user may hold it, or have removed it.
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
