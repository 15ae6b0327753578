"""What a data set is: lists of files, and how to turn its label images into class ids."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

UNLABELLED = 255


class Group(NamedTuple):
    """A label that stands for any of several classes."""

    members: tuple[int, ...]
    usual: int | None
    """The member that has the label's own name, which is taken to be the likeliest."""


@dataclass(frozen=True)
class Source:
    """A further data set that is trained on beside the main one."""

    name: str
    ids: tuple[int, ...]
    """For each of its own classes, the id of the model's class or group."""
    panoramas: bool
    share: float
    variants: int | None
    depth_unit: str | float | None


@dataclass(frozen=True)
class Entry:
    """The files of one picture."""

    name: str
    rgb: Path
    labels: Path
    depth: Path | None = None
    normals: Path | None = None
    source: Source | None = None
    validation: bool = False
    """Whether the manifest puts it in the `val` split, even if this run trains on it."""

    @property
    def is_panorama(self) -> bool:
        return self.source is None or self.source.panoramas


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: tuple[Entry, ...]
    held_out: tuple[Entry, ...]
    depth_unit: str | float | None = None
    # The class of each value in a label image, where the values are not class ids already.
    label_table: tuple[int, ...] | None = None
    # When pure black pixels count as unlabelled, as in the published scores.
    ignore_black: Literal["never", "without depth", "always"] = "never"
    # Whether the normal images use panoseg's axes. Others cannot be rotated, so training derives normals from depth.
    own_normal_axes: bool = True
    # In the labels, the ids of these follow those of the classes.
    groups: tuple[Group, ...] = ()

    @property
    def summary(self) -> str:
        photos = sum(not entry.is_panorama for entry in self.train)
        pictures = f"{len(self.train) - photos} panoramas" + f" and {photos} photos" * bool(photos)
        return f"{pictures} to train on, {len(self.held_out)} held out"
