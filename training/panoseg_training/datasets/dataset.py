"""What a data set is: lists of files, and how to turn its label images into class ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

UNLABELLED = 255


class Group(NamedTuple):
    """A label that stands for any of several classes."""

    members: tuple[int, ...]
    usual: int | None
    """The member that has the label's own name, which is taken to be the likeliest."""


@dataclass(frozen=True)
class Legend:
    """How the values in a data set's label files become the ids that are trained on."""

    ids: tuple[int, ...] = tuple(range(UNLABELLED))
    """The id for each value, from 0."""
    published: bool = False
    """Whether the files are a published data set's, in which any further value is unlabelled and not a mistake."""

    def mapped(self, ids: Sequence[int]) -> Self:
        """The same files, with `ids[n]` wherever they gave n."""
        return replace(self, ids=tuple(old if old == UNLABELLED else ids[old] for old in self.ids))


@dataclass(frozen=True)
class Source:
    """A further data set that is trained on beside the main one."""

    name: str
    legend: Legend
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
    legend: Legend = Legend()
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
