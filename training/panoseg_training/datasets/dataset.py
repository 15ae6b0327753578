"""What a data set is: lists of files, and how to turn their labels into class ids."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

from panoseg_training.datasets.shapes import Drawing

UNLABELLED = 255


class Group(NamedTuple):
    """A label that stands for any one of several classes, its members."""

    members: tuple[int, ...]
    usual: int | None
    """The member that has the label's own name, which is taken to be the likeliest."""


@dataclass(frozen=True)
class Legend:
    """How the content of a data set's label files becomes the ids that are trained on."""

    names: tuple[str, ...] = ()
    """The labels that the files tell apart."""
    kind: Literal["ids", "colours", "shapes", "published"] = "ids"
    """The images of a published data set hold indices into `ids`, and any further value there is unlabelled."""
    colours: tuple[int, ...] = ()
    """Each label's colour as 0xRRGGBB, if the files are colour masks."""
    ids: tuple[int, ...] = tuple(range(UNLABELLED))
    """Each label's id."""
    unlabelled: int = UNLABELLED
    """The id of the pixels that have no label."""

    def mapped(self, ids: Sequence[int]) -> Self:
        """A legend for the same files that gives `ids[n]` wherever this one gives n."""
        return replace(self, ids=tuple(ids[old] if old < len(ids) else UNLABELLED for old in self.ids))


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
    drawing: Drawing | None = field(default=None, compare=False)
    """Its shapes, if `labels` is an annotation tool's export."""

    @property
    def named_by_panoseg(self) -> bool:
        """Whether its label image is named as `panoseg segment` names its results: hall.jpg.png for hall.jpg."""
        return self.labels.stem.endswith(self.rgb.suffix)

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
    # The first group's id is the one after the last class's.
    groups: tuple[Group, ...] = ()
    # How many photos in the folder have no labels.
    left_out: int = 0

    @property
    def summary(self) -> str:
        photos = sum(not entry.is_panorama for entry in self.train)
        pictures = f"{len(self.train) - photos} panoramas" + f" and {photos} photos" * bool(photos)
        left_out = f", {self.left_out} left out for lack of labels" * bool(self.left_out)
        return f"{pictures} to train on, {len(self.held_out)} held out{left_out}"
