"""Finding a data set's files and splitting them. No image is decoded here: see `loading`."""

from collections.abc import Callable
from dataclasses import replace

from panoseg.errors import InputError
from panoseg_training.datasets.combining import combined
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry
from panoseg_training.datasets.folder import open_folder
from panoseg_training.datasets.matterport3d import open_matterport3d
from panoseg_training.datasets.stanford2d3ds import open_stanford2d3ds
from panoseg_training.recipe import Data, MoreData

__all__ = ["UNLABELLED", "Dataset", "Entry", "open_dataset"]

READERS: dict[str, Callable[[Data], Dataset]] = {
    "folder": open_folder,
    "stanford2d3ds": open_stanford2d3ds,
    "matterport3d": open_matterport3d,
}


def open_dataset(data: Data, more: dict[str, MoreData] | None = None) -> Dataset:
    if not data.root.is_dir():
        raise InputError("data.root", f"{str(data.root)!r} is not a folder")
    dataset = READERS[data.kind](data)
    if not data.hold_out:
        everything = sorted(dataset.train + dataset.held_out, key=lambda entry: entry.name)
        dataset = replace(dataset, train=tuple(everything), held_out=())
    return combined(dataset, data, more) if more else dataset
