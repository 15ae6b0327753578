"""The request's form, and the replies of the routes that describe the service."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette import datastructures

from panoseg.options import Format
from panoseg_service.admission import Status


def _require_file(value: object) -> object:
    if not isinstance(value, datastructures.UploadFile):
        raise ValueError("is text, not a file. With curl, put @ before the file's name.")
    return value


def _optional_file(value: object) -> object:
    """A browser sends a file input that was left alone as an empty file with no name."""
    left_alone = isinstance(value, datastructures.UploadFile) and not value.filename and not value.size
    return None if left_alone or value in (None, "") else _require_file(value)


OptionalFile = Annotated[UploadFile | None, BeforeValidator(_optional_file)]


class SegmentForm(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `depth` must not pass for a request without depth

    rgb: Annotated[UploadFile, BeforeValidator(_require_file)] = Field(description="The equirectangular photo.")
    depth: OptionalFile = Field(default=None, description="Distance along each ray, at any resolution.")
    normals: OptionalFile = Field(default=None, description="Surface normals. Used only together with depth.")
    model: str | None = Field(default=None, description="One of the names in `/models`. Left out: the default.")
    refine: bool = Field(default=False, description="Sharpen the labels and separate the objects with SAM's masks.")
    depth_unit: str | None = Field(
        default=None,
        description="`m`, `cm`, `mm`, `stanford2d3ds`, `matterport3d`, or metres per unit as a number. "
        "Left out: millimetres for integers and metres for floats.",
    )
    format: Format = Field(default="json", description="What comes back.")
    max_width: int | None = Field(default=None, ge=1, le=2**20, description="Caps the width of what comes back.")
    preview: bool = Field(default=False, description="With `json`, add `photo_jpg` and `distance_png`.")


class Health(BaseModel):
    status: Status
    device: str | None = None
    backend: str | None = None
    precision: str | None = None
    models: list[str] = []


class Liveness(BaseModel):
    status: Literal["alive", "lost"]


class ModelClass(BaseModel):
    id: int
    name: str
    color: str


class ModelInfo(BaseModel):
    name: str
    licence: str
    modalities: list[str] = Field(description="All that the model can use.")
    classes: list[ModelClass]


class Models(BaseModel):
    default: str = Field(description="The model of a request that names none.")
    refine: bool = Field(description="Whether this server offers refinement.")
    models: list[ModelInfo]
