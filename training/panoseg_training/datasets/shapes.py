"""The shapes that an annotation tool exports for a photo, and the label image that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco_mask

from panoseg.outputs.schema import decode_rle

Rle = dict[str, Any]
"""A mask in COCO's compressed run-length encoding."""
# In pixels. pycocotools needs memory in proportion to an outline's length.
FARTHEST = 200_000


@dataclass(frozen=True)
class Shape:
    label: str
    rle: Rle
    box: tuple[int, int, int, int]
    """The left, top, width and height that the mask is stretched over. It may reach outside the image."""
    layer: tuple[int, ...] = ()
    """A higher layer covers a lower one. Within a layer, a smaller shape covers a larger one."""
    transposed: bool = False

    @property
    def area(self) -> float:
        return float(coco_mask.area(self.rle) / np.prod(self.rle["size"]) * self.box[2] * self.box[3])


class Drawing(NamedTuple):
    """The shapes on one image."""

    name: str
    subset: str
    size: tuple[int, int]
    """The height and width that the shapes were drawn at, which may be less than the photo's."""
    shapes: list[Shape]


def from_runs(lengths: Sequence[int], size: tuple[int, int]) -> Rle:
    """`lengths` counts the pixels outside and inside a mask in turn, down its columns."""
    if min(size) < 1 or min(lengths, default=0) < 0 or sum(lengths) != size[0] * size[1]:
        raise ValueError(f"its run lengths add up to {sum(lengths)}, and it has {size[0] * size[1]} pixels")
    return dict(coco_mask.frPyObjects({"counts": lengths, "size": size}, *size))


def from_outlines(outlines: Sequence[ArrayLike], size: tuple[int, int]) -> Rle:
    """All that lies within any of these outlines, each of which lists x and y in turn. A line encloses nothing."""
    points = [np.asarray(outline, float).ravel() for outline in outlines]
    if any(len(one) % 2 or not (np.abs(one) < FARTHEST).all() for one in points):
        raise ValueError("its points are not pairs of x and y in pixels")
    if not (polygons := [one.tolist() for one in points if len(one) >= 6]):
        return from_runs([size[0] * size[1]], size)
    return dict(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))


def corners(left: float, top: float, right: float, bottom: float) -> NDArray[np.float64]:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def paint(drawing: Drawing, classes: Sequence[str], most_width: int, empty: int) -> NDArray[np.uint8]:
    """Each pixel's index into `classes`, or `empty` where no shape lies."""
    height, width = drawing.size
    scale = min(1, most_width / width)
    labels = np.full((max(1, round(height * scale)), round(width * scale)), empty, np.uint8)
    for shape in sorted(drawing.shapes, key=lambda shape: (shape.layer, -shape.area)):
        mask = decode_rle(shape.rle)
        if np.count_nonzero(mask) != coco_mask.area(shape.rle):  # Past its last run, pycocotools leaves stray bytes.
            raise ValueError("its runs end before its last pixel")
        mask = mask.T if shape.transposed else mask
        left, top, box_width, box_height = shape.box
        rows, own_rows = _overlap(labels.shape[0], height, top, box_height, mask.shape[0])
        columns, own_columns = _overlap(labels.shape[1], width, left, box_width, mask.shape[1])
        labels[rows, columns][mask[:, own_columns][own_rows] > 0] = classes.index(shape.label)
    return labels


def _overlap(count: int, length: int, start: int, span: int, own_count: int) -> tuple[slice, NDArray[np.intp]]:
    """Along one side of the image: which of its `count` pixels a box covers, and the mask's pixel at each of them."""
    within = (2 * np.arange(count) + 1) * length // (2 * count) - start
    covered = slice(*np.searchsorted(within, [0, span]))
    return covered, within[covered] * own_count // span
