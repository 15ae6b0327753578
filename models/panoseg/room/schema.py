"""The reply's `room`. Positions are metres from the camera, with x to the right and y towards the image's centre."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Point = tuple[float, float]
NO_ROOM = "room: none was measured, because "
"""How the warning begins that gives the reason for a null room."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Opening(_Part):
    """A door or a window with its frame, or an open doorway, on one wall of the outline."""

    label: Literal["door", "window"]
    instance: int | None
    """The `id` of the instance that shows it. It is null for a doorway in which no door was labelled."""
    start_m: Point
    end_m: Point
    """From `start_m` to `end_m` is the direction in which the outline runs."""
    bottom_m: float
    """The height of its sill above the floor."""
    top_m: float
    """The height of its head above the floor."""


class Room(_Part):
    """The room in which the camera stands."""

    scale: Literal["camera_height", "depth"]
    """Where the metres come from."""
    camera_height_m: float
    """From the floor to the lens."""
    height_m: float
    """From the floor to the ceiling."""
    outline_m: list[Point]
    """The corners of the floor, anticlockwise as seen from above. The last one is joined to the first."""
    floor_area_m2: float
    """The whole floor, also under the furniture."""
    wall_area_m2: float
    """The walls without their openings."""
    perimeter_m: float
    seen: float
    """The share of the outline that rests on what the picture shows, from 0 to 1. The rest is inferred."""
    openings: list[Opening]
    contents: dict[str, int]
    """How many objects of each class are in this room."""
