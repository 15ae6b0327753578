"""Finds a data set's files and splits them. Opening one decodes no image: `loading` does that."""

from collections.abc import Sequence
from dataclasses import replace

from panoseg.errors import InputError
from panoseg_training.datasets.combining import combined
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry
from panoseg_training.datasets.folder import open_folder
from panoseg_training.datasets.matterport3d import open_matterport3d
from panoseg_training.datasets.stanford2d3ds import open_stanford2d3ds
from panoseg_training.recipe import Data, MoreData

__all__ = ["UNLABELLED", "Dataset", "Entry", "open_dataset"]

PUBLISHED = {"stanford2d3ds": open_stanford2d3ds, "matterport3d": open_matterport3d}
# With `data.new_classes`, this is class 0, and the new classes follow it.
EVERYTHING_ELSE = "everything else"


def open_dataset(data: Data, more: dict[str, MoreData] | None = None, model_classes: Sequence[str] = ()) -> Dataset:
    """`model_classes` are those of the model that training starts from."""
    if data.kind == "folder":
        dataset = open_folder(data, tuple(dict.fromkeys([*model_classes, *data.new_classes])) if model_classes else ())
    else:
        dataset = PUBLISHED[data.kind](data)
    if not data.hold_out:
        everything = sorted(dataset.train + dataset.held_out, key=lambda entry: entry.name)
        dataset = replace(dataset, train=tuple(everything), held_out=())
    if data.new_classes:
        return _against_everything_else(dataset, data.new_classes)
    return combined(dataset, data, more) if more else dataset


def _against_everything_else(dataset: Dataset, new: tuple[str, ...]) -> Dataset:
    if unknown := [name for name in new if name not in dataset.classes]:
        raise InputError("data.new_classes", f"no label is called {unknown[0]!r}, only {', '.join(dataset.classes)}")
    ids = [new.index(name) + 1 if name in new else 0 for name in dataset.classes]
    legend = replace(dataset.legend.mapped(ids), unlabelled=0)
    return replace(dataset, classes=(EVERYTHING_ELSE, *new), legend=legend)
