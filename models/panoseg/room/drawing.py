"""What a floor plan shows, as shapes in metres. The SVG and the DXF are both drawn from it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from panoseg.errors import InputError
from panoseg.outputs.arrays import Floats, Points
from panoseg.room.outline import cross, sides
from panoseg.room.schema import NO_ROOM, Opening, Room

if TYPE_CHECKING:
    from panoseg.outputs.segmentation import Segmentation

# A photo cannot show how thick a wall is. This is only how thick it is drawn, outside the measured outline.
WALL_M = 0.12


class Span(NamedTuple):
    """A stretch of wall. The room is on the left of someone who walks from `start` to `end`."""

    start: complex
    end: complex

    @property
    def length(self) -> float:
        return abs(self.end - self.start)

    @property
    def middle(self) -> complex:
        return (self.start + self.end) / 2

    @property
    def outward(self) -> complex:
        return -1j * (self.end - self.start) / self.length

    @property
    def reading_angle(self) -> float:
        """In degrees anticlockwise: text along the span is read from the bottom or from the right of the sheet."""
        return float((np.angle(self.end - self.start, deg=True) + 89) % 180 - 89)

    def moved(self, outwards: float) -> Span:
        return Span(self.start + outwards * self.outward, self.end + outwards * self.outward)

    def through_wall(self, thickness: float = WALL_M) -> list[complex]:
        return [*self, *self.moved(thickness)[::-1]]


class Drawing:
    """A room turned by `turn`, a complex number of length 1."""

    def __init__(self, room: Room, turn: complex = 1) -> None:
        self.corners: Points = np.array([complex(*corner) for corner in room.outline_m]) * turn
        self.walls = [Span(start, end) for start, end in zip(self.corners, np.roll(self.corners, -1), strict=True)]
        self.openings: list[tuple[Opening, Span]] = [
            (opening, Span(complex(*opening.start_m) * turn, complex(*opening.end_m) * turn))
            for opening in room.openings
        ]

    def outer_corners(self, thickness: float = WALL_M) -> Points:
        after = np.array([wall.outward for wall in self.walls])
        before = np.roll(after, 1)
        mitre = (before + after) / np.maximum(1 + (before * after.conj()).real, 0.2)
        return np.asarray(self.corners + thickness * mitre)

    def clearance(self, points: Points) -> Floats:
        """How far each point is from the nearest wall. It is negative outside the room."""
        offsets, edges = self.corners - points[:, None], sides(self.corners)
        nearest = offsets + edges * np.clip(-(offsets / edges).real, 0, 1)
        winding = np.arctan2(cross(offsets, offsets + edges), (offsets.conj() * (offsets + edges)).real).sum(axis=1)
        return np.asarray(np.abs(nearest).min(axis=1) * np.where(winding > np.pi, 1, -1))

    def open_spot(self) -> complex:
        """A place for the room's label that is well clear of the walls and of the camera."""
        x, y = (np.linspace(axis.min(), axis.max(), 41) for axis in (self.corners.real, self.corners.imag))
        points = (x + 1j * y[:, None]).ravel()
        space = np.minimum(self.clearance(points), 1.3 * np.abs(points))
        return complex(points[np.argmax(space - 0.1 * np.abs(points - points.mean()))])


def room_to_draw(result: Segmentation) -> Room:
    """The result's room, or an InputError that says why it has none."""
    if result.room:
        return result.room
    for warning in result.warnings:
        if warning.startswith(NO_ROOM):
            raise InputError("rgb", f"no floor plan can be drawn, because {warning.removeprefix(NO_ROOM)}")
    raise InputError("camera_height", "a floor plan needs depth, or the lens's height above the floor in metres")


def printable(text: str) -> str:
    """Neither XML nor DXF can hold control characters, which a file's name may have."""
    return "".join(character if character.isprintable() else " " for character in text)
