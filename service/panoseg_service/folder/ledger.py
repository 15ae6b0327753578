"""The record kept for each file that a run writes: what made it, and which bytes were written.

Every write goes through `Output.write`, which replaces nothing but panoseg's own bytes.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from pydantic import BaseModel, ValidationError

from panoseg.errors import InputError
from panoseg.files import atomic_path

RECORDS = ".panoseg"
_LONGEST_NAME_BYTES = 255
_REMEDY = "move it away or delete it to get a new one, or choose another --out"


class Record(BaseModel):
    photo: str = ""
    """As a URI, which can hold any file name. A file for the whole set has none."""
    fingerprint: str | None = None
    """Of the inputs, the model and the options. None while the result is being written."""
    hashes: list[str] | None = None
    """SHA-256 of the content; while it is being replaced, of the old and the new. Release 0.1 recorded none."""
    format: str | None = None
    classes: tuple[str, ...] = ()
    measurements: str | None = None
    """This photo's part of the CSV."""

    @property
    def photo_path(self) -> Path:
        path = urlsplit(self.photo).path
        return Path(url2pathname(path) if os.name == "nt" else unquote(path, errors="surrogateescape"))


@dataclass(frozen=True)
class Output:
    """A file that a run may write, and the place of its record."""

    path: Path
    record_path: Path

    @classmethod
    def at(cls, path: Path, records_in: Path | None = None) -> Self:
        name = os.fsencode(path.name)
        fits = len(name + b".json") <= _LONGEST_NAME_BYTES
        return cls(path, (records_in or path.parent) / RECORDS / f"{path.name if fits else _hash(name)}.json")

    def record(self) -> Record | None:
        """None if panoseg never wrote here."""
        try:
            return Record.model_validate_json(self.record_path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            return Record(hashes=[])

    def is_current(self, photo: Path, fingerprint: str) -> bool:
        """Whether the result is done. Raises if its place holds something other than this photo's result."""
        if not self.path.exists():
            return False
        if (record := self.record()) is None:
            raise InputError("out", f"{self.path} exists and is not a result; {_REMEDY}")
        if record.photo and (owner := record.photo_path).exists() and not owner.samefile(photo):
            raise InputError("out", f"{self.path} is the result of another photo, {owner}; {_REMEDY}")
        return record.fingerprint == fingerprint

    def write(self, content: bytes, record: Record) -> bool:
        """Write the file and its record. Returns False if the user's edits of this very content were kept instead.

        Raises if the content is new and the file holds bytes that panoseg did not write. Wherever this is
        interrupted, the file is whole, is known as panoseg's own, and is not taken as done.
        """
        before, new = self.record(), _hash(content)
        present = _hash(self.path.read_bytes()) if self.path.exists() else None
        edited = present is not None and present != new and not self._is_own(present, before)
        if edited and not (before and before.hashes == [new]):
            cause = "was changed after panoseg wrote it" if before else "is not as panoseg would have left it"
            raise InputError("out", f"{self.path} {cause}, so it was kept; {_REMEDY}")
        if not edited and present != new:
            self._save(Record(photo=record.photo, hashes=[present or new, new]))
            _write_atomically(self.path, content)
        self._save(record.model_copy(update={"hashes": [new]}))
        return not edited

    def _is_own(self, present: str, record: Record | None) -> bool:
        if record is None:
            return False
        if record.hashes is not None:
            return present in record.hashes
        # Release 0.1 wrote the record just after the result, so a result with any other time has been changed.
        return 0 <= self.record_path.stat().st_mtime_ns - self.path.stat().st_mtime_ns < 60e9

    def _save(self, record: Record) -> None:
        _write_atomically(self.record_path, record.model_dump_json().encode())


def is_result(path: Path) -> bool:
    return os.path.lexists(Output.at(path).record_path)


def prepare_folder(out: Path, below: Path) -> None:
    """Make a folder for results, and raise now if it cannot be written. Each level is marked, for `recorded`."""
    for level in (below, *below.parents):
        (out / level / RECORDS).mkdir(parents=True, exist_ok=True)
    for folder in (out / below, out / below / RECORDS):
        TemporaryFile(dir=folder).close()


def recorded(folder: Path) -> Iterator[tuple[Path, Record]]:
    """The photos' results in a folder and below. Only marked folders are entered: `--out` may be a whole disk."""
    for path in folder.iterdir():
        if os.path.isdir(path / RECORDS) and not path.is_symlink():  # noqa: PTH112 (False for a folder that is closed)
            yield from recorded(path)
        elif (record := Output.at(path).record()) and record.photo:
            yield path, record


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
