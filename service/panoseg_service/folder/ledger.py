"""The record kept beside each result, which tells a rerun what made it."""

import hashlib
import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import BaseModel, ValidationError

from panoseg import catalog
from panoseg.errors import InputError
from panoseg.files import atomic_path
from panoseg.options import DEFAULT_MODEL, Options

_FOLDER = ".panoseg"


class Record(BaseModel):
    photo: str
    """As a URI, which can hold any file name."""
    fingerprint: str | None = None
    """Of the inputs, the model and the options. None while the result is being written."""
    measurements: str | None = None
    """This photo's part of the run's CSV."""


def is_result(path: Path) -> bool:
    return os.path.lexists(_record_path(path))


def run_fingerprint(options: Options, *arithmetic: str) -> str:
    """Changes with the options, the model's files or panoseg's version."""
    weights = catalog.locate(catalog.split_setting(options.model or DEFAULT_MODEL)[0])
    files = sorted(weights.iterdir()) if weights.is_dir() else [weights]
    return fingerprint(f"{version('panoseg')} {options} {arithmetic}", files)


def fingerprint(text: str, files: Iterable[Path]) -> str:
    """Like make and rsync, this knows a file by its place, size and time, so a rerun reads no photo."""
    stats = [(path.resolve(), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    return hashlib.sha256(ascii((text, stats)).encode()).hexdigest()


def read_record(result: Path, photo: Path) -> Record | None:
    """The record of an existing result. Raises if writing there would destroy something other than this photo's."""
    if not result.exists():
        return None
    remedy = "move it away, or choose another --out"
    if not is_result(result):
        raise InputError("out", f"{result} exists and is not a result; {remedy}")
    try:
        record = Record.model_validate_json(_record_path(result).read_bytes())
    except ValidationError:
        return None
    owner = Path(url2pathname(urlsplit(record.photo).path))
    if owner.exists() and not owner.samefile(photo):
        raise InputError("out", f"{result} is the result of another photo, {owner}; {remedy}")
    return record


def write_result(result: Path, content: bytes, record: Record) -> None:
    """Wherever this is interrupted, the result is whole or absent, is known as a result, and is not taken as done."""
    write_atomically(_record_path(result), Record(photo=record.photo).model_dump_json().encode())
    write_atomically(result, content)
    write_atomically(_record_path(result), record.model_dump_json().encode())


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def _record_path(result: Path) -> Path:
    return result.parent / _FOLDER / f"{result.name}.json"
