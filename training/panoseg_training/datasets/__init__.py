"""Finding a data set's files and splitting them. No image is decoded here: see `loading`."""

from dataclasses import replace

from panoseg.errors import InputError
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Entry
from panoseg_training.datasets.folder import open_folder
from panoseg_training.datasets.matterport3d import open_matterport3d
from panoseg_training.datasets.stanford2d3ds import open_stanford2d3ds
from panoseg_training.recipe import Data

__all__ = ["UNLABELLED", "Dataset", "Entry", "open_dataset"]

READERS = {"folder": open_folder, "stanford2d3ds": open_stanford2d3ds, "matterport3d": open_matterport3d}


def open_dataset(data: Data) -> Dataset:
    if not data.root.is_dir():
        raise InputError("data.root", f"{str(data.root)!r} is not a folder")
    dataset = READERS[data.kind](data)
    if data.hold_out:
        return dataset
    return replace(dataset, train=tuple(sorted(dataset.train + dataset.held_out, key=lambda e: e.name)), held_out=())
