"""A COCO file of instances, as CVAT, Label Studio, Roboflow and panoseg write it."""

from pathlib import Path

from pydantic import BaseModel, PositiveInt

from panoseg.errors import InputError
from panoseg_training.datasets.shapes import Drawing, Shape, corners, from_outlines, from_runs
from panoseg_training.text import read_json

Id = int | str


class _Category(BaseModel):
    id: Id
    name: str


class _Image(BaseModel):
    id: Id
    file_name: str
    height: PositiveInt
    width: PositiveInt


class _Runs(BaseModel):
    counts: str | list[int]
    size: tuple[PositiveInt, PositiveInt]


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    segmentation: _Runs | list[list[float]] | list[float] | None = None
    bbox: list[float] | None = None


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read_coco(path: Path) -> tuple[list[str], list[Drawing]]:
    """The names of the categories, and the shapes on each image."""
    file, subset = read_json(path, _File), path.stem.partition("instances_")[2]
    names = {str(category.id): category.name for category in file.categories}
    drawings = {str(one.id): Drawing(one.file_name, subset, (one.height, one.width), []) for one in file.images}
    if len(drawings) < len(file.images) or len(names) < len(file.categories):
        raise InputError(str(path), "gives two images or two categories the same id")
    for number, annotation in enumerate(file.annotations):
        try:
            drawing = drawings[str(annotation.image_id)]
            drawing.shapes.append(_shape(annotation, names[str(annotation.category_id)], drawing.size))
        except (KeyError, ValueError) as error:
            cause = f"no image or category has its id {error}" if isinstance(error, KeyError) else error
            raise InputError(str(path), f"cannot read annotations.{number}: {cause}") from None
    return list(names.values()), list(drawings.values())


def _shape(annotation: _Annotation, label: str, size: tuple[int, int]) -> Shape:
    given = annotation.segmentation
    if isinstance(given, _Runs):
        rle = given.model_dump() if isinstance(given.counts, str) else from_runs(given.counts, given.size)
    elif given and any(given):
        rle = from_outlines([given] if isinstance(given[0], float) else given, size)
    elif annotation.bbox:
        left, top, width, height = annotation.bbox
        rle = from_outlines([corners(left, top, left + width, top + height)], size)
    else:
        raise ValueError("it has neither a segmentation nor a bbox")
    return Shape(label, rle, (0, 0, size[1], size[0]))
