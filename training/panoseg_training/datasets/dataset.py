"""What a data set is: lists of files, and how to turn its label images into class ids."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

UNLABELLED = 255


@dataclass(frozen=True)
class Entry:
    """The files of one panorama."""

    name: str
    rgb: Path
    labels: Path
    depth: Path | None = None
    normals: Path | None = None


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

    @property
    def summary(self) -> str:
        return f"{len(self.train)} panoramas to train on, {len(self.held_out)} held out"
