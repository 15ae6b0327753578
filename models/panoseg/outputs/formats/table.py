"""Measurements as CSV: for each photo, rows for the room, its openings and contents, its classes and its instances."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping

from panoseg.outputs.segmentation import Segmentation
from panoseg.room.schema import Room

_COLUMNS: tuple[str, ...] = (
    "photo",
    "kind",
    "label",
    "instance",
    "area_m2",
    "width_m",
    "height_m",
    "x_m",
    "y_m",
    "z_m",
    "score",
)
_COLUMNS += ("floor_area_m2", "wall_area_m2", "perimeter_m", "seen", "scale", "camera_height_m")
_COLUMNS += ("bottom_m", "top_m", "count")
# With its byte order mark, a spreadsheet reads the file as UTF-8.
_ENCODING = "utf-8-sig"


def measurements_csv(result: Segmentation, name: str) -> bytes:
    rows: list[dict[str, object]] = [{"kind": "room", "height_m": result.ceiling_height_m}]
    if room := result.room:
        rows[0] |= room.model_dump(include=set(_COLUMNS))
        rows += _parts_of(room)
    for summary in result.class_summaries:
        rows.append({"kind": "class", "label": _as_text(summary.name), "area_m2": summary.area_m2})
    for instance in result.instances:
        row = instance.model_dump(include={"area_m2", "width_m", "height_m", "score"})
        row |= zip(("x_m", "y_m", "z_m"), instance.center_m or (), strict=False)
        rows.append(row | {"kind": "instance", "label": _as_text(instance.label), "instance": instance.id})
    return _table({"photo": _as_text(name), **row} for row in rows)


def _parts_of(room: Room) -> Iterator[dict[str, object]]:
    for opening in room.openings:
        width, height = math.dist(opening.start_m, opening.end_m), opening.top_m - opening.bottom_m
        sizes = {
            "area_m2": width * height,
            "width_m": width,
            "height_m": height,
            "x_m": (opening.start_m[0] + opening.end_m[0]) / 2,
            "y_m": (opening.start_m[1] + opening.end_m[1]) / 2,
            "z_m": opening.bottom_m + height / 2 - room.camera_height_m,
        }
        rounded = {column: round(size, 3) for column, size in sizes.items()}
        yield {"kind": "opening", **opening.model_dump(include=set(_COLUMNS)), **rounded}
    for label, count in room.contents.items():
        yield {"kind": "contents", "label": _as_text(label), "count": count}


def merge_csv(parts: Iterable[bytes]) -> bytes:
    return _table(row for part in parts for row in csv.DictReader(io.StringIO(part.decode(_ENCODING), newline="")))


def _table(rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(_ENCODING, "replace")


def _as_text(value: str) -> str:
    """A spreadsheet would run a name such as "=1+1.jpg" as a formula."""
    return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
