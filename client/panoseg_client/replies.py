"""The server's replies. Its `/docs` page describes each field. Fields that a newer server adds are ignored."""

import base64
import io
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError

from panoseg_client.errors import InputError, UnreachableError
from panoseg_client.uploads import Item


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise UnreachableError("The reply is not that of a panoseg server. Check the URL.") from error


class ModelClass(_Reply):
    id: int
    name: str
    color: str


class ModelInfo(_Reply):
    name: str
    licence: str
    modalities: list[str]
    classes: list[ModelClass]


class Models(_Reply):
    default: str
    refine: bool
    models: list[ModelInfo]


class Depth(_Reply):
    unit: str
    median_m: float
    valid: float


class Pose(_Reply):
    pitch: float
    roll: float
    source: Literal["tags", "request", "picture"]


class Opening(_Reply):
    label: Literal["door", "window"]
    instance: int | None
    start_m: tuple[float, float]
    end_m: tuple[float, float]
    bottom_m: float
    top_m: float


class Room(_Reply):
    """The room in which the camera stands, in metres from the camera: x to the right, y towards the image's centre."""

    scale: Literal["camera_height", "depth"]
    camera_height_m: float
    height_m: float
    outline_m: list[tuple[float, float]]
    floor_area_m2: float
    wall_area_m2: float
    perimeter_m: float
    seen: float
    openings: list[Opening]
    contents: dict[str, int]


class ClassSummary(ModelClass):
    pixels: int
    coverage: float
    area_m2: float | None


class Rle(_Reply):
    size: tuple[int, int]
    counts: str = Field(repr=False)


class Instance(_Reply):
    """One object or surface. Angles are degrees: yaw 0 at the image's centre and growing right, pitch growing up."""

    id: int
    label: str
    class_id: int
    score: float
    rle: Rle
    bbox: tuple[int, int, int, int]
    pixels: int
    solid_angle: float
    yaw: float
    pitch: float
    yaw_range: tuple[float, float]
    pitch_range: tuple[float, float]
    polygons: list[list[tuple[float, float]]] = Field(repr=False)
    area_m2: float | None
    center_m: tuple[float, float, float] | None
    width_m: float | None
    height_m: float | None

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Its pixels on the grid of the labels, decoded anew each time."""
        runs = _run_lengths(self.rle.counts)
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(self.rle.size, order="F")


class Segmentation(_Reply):
    model: str
    width: int
    height: int
    yaw_range: tuple[float, float]
    pitch_range: tuple[float, float]
    pose: Pose | None = None
    modalities: list[str]
    depth: Depth | None
    ceiling_height_m: float | None
    room: Room | None = None
    classes: list[ClassSummary]
    class_names: list[str] = Field(default=[], repr=False)
    labels_png: str = Field(repr=False)
    confidence_png: str = Field(repr=False)
    distance_png: str | None = Field(default=None, repr=False)
    photo_jpg: str | None = Field(default=None, repr=False)
    plan_svg: str | None = Field(default=None, repr=False)
    instances: list[Instance] = Field(repr=False)
    warnings: list[str]
    timings_ms: dict[str, float]
    _source: Item | None = PrivateAttr(None)
    _request_id: str | None = PrivateAttr(None)

    @property
    def source(self) -> Item | None:
        """The photo as it was given to `segment`, or the item as it was given to `segment_many`."""
        return self._source

    @property
    def request_id(self) -> str | None:
        """Finds the request in the server's log."""
        return self._request_id

    def mask(self, *classes: str) -> NDArray[np.bool_]:
        """Where `labels` is one of these classes. Case and spaces do not matter, and an unknown name is refused."""
        known, chosen = [_plain(name) for name in self.class_names], np.zeros(256, np.bool_)
        for name in classes:
            if _plain(name) not in known:
                names = ", ".join(self.class_names)
                raise InputError(f"classes: the model has no class {name!r}; its classes are {names}", "classes")
            chosen[: len(known)] |= [own == _plain(name) for own in known]
        return chosen[self.labels]

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """Class ids, height x width; 255 where the input has no picture."""
        return _pixels(self.labels_png)

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        """The probability of each pixel's label, at the model's size."""
        return _pixels(self.confidence_png).astype(np.float32) / np.float32(255)


def _plain(name: str) -> str:
    return "".join(name.split()).casefold()


def _pixels(png: str) -> NDArray[np.uint8]:
    # Not `Image.open`, whose guard against decompression bombs refuses the labels of the largest panoramas.
    with PngImageFile(io.BytesIO(base64.b64decode(png))) as image:
        return np.array(image)


def _run_lengths(counts: str) -> list[int]:
    """COCO's text: signed numbers in groups of five bits, each after the third relative to the last run of its kind."""
    runs: list[int] = []
    value = shift = 0
    for character in counts.encode():
        group = character - 48
        value |= (group & 0x1F) << shift
        shift += 5
        if not group & 0x20:
            if group & 0x10:
                value -= 1 << shift
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
