"""A request's options, defined once. The form, the command line and the Python API are views of them.

Nothing heavy is imported here, so `--help` stays quick.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictFloat, ValidationError

from panoseg.errors import InputError

BackendName = Literal["torch", "onnx"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]
Format = Literal["json", "png", "overlay", "mask", "blur", "coco", "cvat", "label-studio", "ply", "plan", "dxf"]

DEFAULT_MODEL = "indoor"
MAX_MEGAPIXELS = 256
MAX_MEGABYTES = 256


def _decimal_comma(value: object) -> object:
    return re.sub(r"^\s*(\d+),(\d{1,2})\s*$", r"\1.\2", value) if isinstance(value, str) else value


def _camera_height(metres: float) -> float:
    if not 0.1 <= metres <= 5:
        raise ValueError(f"must be from 0.1 to 5, in metres (m) from the floor to the lens, but is {metres:g}")
    return metres


def _two_angles(value: object) -> object:
    if isinstance(value, str) and len(value := value.split(",")) != 2:
        raise ValueError("must be two numbers of degrees with a comma between them, such as -60.5,90")
    return value


def _names(value: object) -> object:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


Number = Annotated[float, BeforeValidator(_decimal_comma), Field(allow_inf_nan=False)]
CameraHeight = Annotated[Number, AfterValidator(_camera_height)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
TwoAngles = Annotated[tuple[Degrees, Degrees], BeforeValidator(_two_angles)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names), Field(min_length=1)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @classmethod
    def of(cls, base: Self | None = None, /, **keywords: object) -> Self:
        """These keywords over `base`, or over the defaults. A wrong one raises an `InputError` that names it."""
        try:
            given = cls.model_validate({name: value for name, value in keywords.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            unknown = f"is not an option; they are {', '.join(cls.model_fields)}"
            reason = unknown if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
            raise InputError(str(fault["loc"][0]), reason) from None
        return base.model_copy(update=given.model_dump(exclude_unset=True)) if base else given


class SegmentOptions(_Options):
    """How the inputs are read and labelled."""

    refine: bool = False
    """Sharpen the labels and separate touching objects with SAM's masks."""
    depth_unit: str | StrictFloat | None = None
    """m, cm, mm, stanford2d3ds, matterport3d, or metres per unit. Left out: mm for integers and m for floats."""
    camera_height: CameraHeight | None = None
    """Metres from the floor to the lens, 0.1 to 5. It gives a photo with no depth its scale."""
    pitch_range: TwoAngles | None = None
    """low,high in degrees: the part of the sphere that an untagged photo shows, from bottom to top."""
    yaw_range: TwoAngles | None = None
    """low,high in degrees: the part of the sphere that an untagged photo shows, from left to right."""
    pose: TwoAngles | None = None
    """pitch,roll of the camera in degrees. It overrides the tags and the automatic levelling; 0,0 means level."""


class RenderOptions(_Options):
    """How a result is written as a file."""

    max_width: int | None = Field(default=None, ge=1, le=2**20)
    """Write results no wider than this."""
    preview: bool = False
    """With json, add the photo and the distances as pictures."""
    classes: Names | None = None
    """Names with commas between them: what mask and blur cover, and all that overlay and the annotations hold."""
    invert: bool = False
    """With mask, black on white."""
    grow: Number = Field(default=0, ge=0, le=45)
    """With mask, widen the classes by this many degrees."""
    soft: bool = False
    """With mask, grey levels at the edges."""


class Options(RenderOptions, SegmentOptions):
    """Everything that one request may ask for."""

    model: str | None = None
    """The model's name. Left out: the default."""
    format: Format = "json"
    """What to write for each photo."""
