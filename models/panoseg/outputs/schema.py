"""The JSON reply. Angles are degrees in the input image: yaw 0 at its centre and growing right, pitch growing up."""

import warnings
from typing import Any, Literal

from pycocotools import mask as coco_mask
from pydantic import BaseModel, ConfigDict, Field

from panoseg.outputs.arrays import Bools, Bytes
from panoseg.room.schema import Room


def decode_rle(rle: dict[str, Any]) -> Bytes:
    """The mask, as 0 and 1, that COCO's compressed run-length encoding holds."""
    # pycocotools 2.0.11 trips a deprecation in NumPy 2 that its caller can do nothing about.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        mask: Bytes = coco_mask.decode(rle)
    return mask


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Depth(_Part):
    """How the uploaded depth was read."""

    unit: str
    median_m: float
    """The median of the valid pixels."""
    valid: float
    """The share of the pixels that hold a distance."""


class Pose(_Part):
    """The camera's tilt that was undone before labelling, in degrees as GPano has them."""

    pitch: float
    roll: float
    source: Literal["tags", "request", "picture"]
    """Whether it came from the photo's tags, from the request's `pose`, or from what the picture shows."""


class ClassSummary(_Part):
    """One class that is present."""

    id: int
    """Its pixel value in `labels_png`."""
    name: str
    color: str
    pixels: int
    coverage: float
    """Its share of the whole sphere, by solid angle."""
    area_m2: float | None
    """Its visible surface: null without depth, and 0 if none of its pixels has any."""


class Rle(_Part):
    """A mask in COCO's compressed run-length encoding."""

    size: tuple[int, int]
    """Height and width."""
    counts: str = Field(repr=False)


class Instance(_Part):
    """One object or surface. Instances do not overlap, and one may lie across the seam, or be in several pieces."""

    id: int
    """Counted from 1, largest first."""
    label: str
    class_id: int
    score: float
    """The chance that it is of its class: its pixels' mean probability, which the `indoor` models calibrate."""
    rle: Rle
    bbox: tuple[int, int, int, int]
    """Left, top, width and height in pixels. Across the seam it is as wide as the image."""
    pixels: int
    solid_angle: float
    """In steradians."""
    yaw: float
    """Of its centre, -180 to 180."""
    pitch: float
    """Of its centre, -90 to 90."""
    yaw_range: tuple[float, float]
    """Its left and right edges. Across the seam, left is greater than right."""
    pitch_range: tuple[float, float]
    """Its bottom and top edges."""
    polygons: list[list[tuple[float, float]]] = Field(repr=False)
    """Rings of [yaw, pitch], cut at the seam. Outer rings run anticlockwise and holes clockwise."""
    area_m2: float | None
    """Its visible surface: null without depth."""
    center_m: tuple[float, float, float] | None
    """The centre of its upright bounding box, from the camera: x right, y ahead, z up. Null without depth."""
    width_m: float | None
    """The longer horizontal side of that box."""
    height_m: float | None
    """The vertical side of that box."""

    @property
    def mask(self) -> Bools:
        """Its pixels on the input's grid, decoded anew each time."""
        return decode_rle(self.rle.model_dump()).view(bool)


class Reply(_Part):
    """The labels of one panorama. Later versions may add fields."""

    model: str
    width: int
    """Of `labels_png` and of every mask: the input's, unless `max_width` is less."""
    height: int
    yaw_range: tuple[float, float]
    """The image's left and right edges: narrower than -180 to 180 for a partial panorama."""
    pitch_range: tuple[float, float]
    """The image's bottom and top edges."""
    pose: Pose | None
    """Null if nothing gave a tilt, and the photo was taken as level."""
    modalities: list[str]
    """The uploads that the model used."""
    depth: Depth | None
    ceiling_height_m: float | None
    """From floor to ceiling: null without depth, outdoors, or if either is not in sight."""
    room: Room | None
    """Null with neither depth nor `camera_height`, and where no room can be made out."""
    class_names: list[str]
    """All the model's classes, by id, whether present or not."""
    classes: list[ClassSummary]
    labels_png: str
    """Base64 of a palette PNG whose pixel values are class ids; 255 where the input has no picture."""
    confidence_png: str
    """Base64 of a grey PNG at the model's size, framed like the input: 255 x the probability of each pixel's label."""
    distance_png: str | None
    """Base64 of a 16-bit PNG like `confidence_png`: millimetres, 0 where unknown. Only with `preview` and depth."""
    photo_jpg: str | None
    """Base64 of the input as a JPEG of `width` x `height`. Only with `preview`."""
    plan_svg: str | None
    """The text of the `plan` format. Only with `preview` and a `room`."""
    instances: list[Instance]
    warnings: list[str]
    timings_ms: dict[str, float]
