"""What a run keeps on disk. A folder belongs to one recipe and one set of data, and is never overwritten by another."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from panoseg.errors import InputError
from panoseg.files import atomic_path
from panoseg_training.datasets import Dataset
from panoseg_training.recipe import Recipe, dotted
from panoseg_training.text import read_json

# What may change between stopping a run and resuming it.
FREE: dict[str, Any] = {
    "data": {"root", "photos"},
    "more_data": {"__all__": {"root", "photos"}},
    "cache": {"folder"},
    "train": {"device", "workers", "save_every", "validate_every"},
    "output": {"folder"},
    "evaluate": True,
}


class Record(BaseModel):
    recipe: Recipe
    data_digest: str
    held_out: tuple[str, ...]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.state = path / "state.pt"
        self.model = path / "model.safetensors"
        self.validation = path / "validation.json"
        self.tensorboard = path / "tensorboard"

    @property
    def finished(self) -> bool:
        return self.model.exists() and not self.state.exists()

    def read_record(self) -> Record:
        return read_json(self.record, Record)

    def check_owner(self, record: Record) -> None:
        if not (self.state.exists() or self.model.exists()):
            return
        changes = _changes(self.read_record(), record) if self.record.exists() else ["its origin is unknown"]
        if changes:
            raise InputError(
                "output.folder",
                f"{self.path} holds another run ({'; '.join(changes)}). Delete it, or add --set output.folder=NEW",
            )

    def claim(self, record: Record) -> None:
        for partial in self.path.glob(".partial-*"):  # left by a run that was killed while it saved
            partial.unlink()
        write_json(record, self.record)


def write_json(content: BaseModel, path: Path) -> None:
    with atomic_path(path) as partial:
        partial.write_text(content.model_dump_json(indent=1), encoding="utf-8")


def record_of(recipe: Recipe, dataset: Dataset) -> Record:
    """The digest covers the labels whole, since users correct them, and only the size of each larger file."""
    digest = hashlib.sha256(repr((dataset.classes, len(dataset.train))).encode())
    for entry in dataset.train + dataset.held_out:
        sizes = [path.stat().st_size for path in (entry.rgb, entry.depth, entry.normals) if path and path.exists()]
        digest.update(repr((entry.name, sizes)).encode())
        if entry.drawing:
            digest.update(repr(entry.drawing).encode())
        elif entry.labels.exists():
            digest.update(entry.labels.read_bytes())
    if dataset.legend.colours:
        digest.update(repr(dataset.legend).encode())
    data = recipe.data.model_copy(update={"root": recipe.data.root.resolve()})
    return Record(
        recipe=recipe.model_copy(update={"data": data}),
        data_digest=digest.hexdigest(),
        held_out=tuple(entry.name for entry in dataset.held_out if not entry.source),
    )


def _changes(old: Record, new: Record) -> list[str]:
    before, after = (dotted(record.recipe.model_dump(mode="json", exclude=FREE)) for record in (old, new))
    changes = [f"{key} was {before.get(key)!r}" for key in before | after if before.get(key) != after.get(key)]
    return changes or (["the data have changed"] if old.data_digest != new.data_digest else [])
