"""Measurements as CSV: for each photo, one row for the room, one for each class and one for each instance."""

import csv
import io
from collections.abc import Iterable, Mapping

from panoseg.outputs.segmentation import Segmentation

_COLUMNS = ("photo", "kind", "label", "instance", "area_m2", "width_m", "height_m", "x_m", "y_m", "z_m", "score")
# With its byte order mark, a spreadsheet reads the file as UTF-8.
_ENCODING = "utf-8-sig"


def measurements_csv(result: Segmentation, name: str) -> bytes:
    layout, measurements = result.layout(result.grid_labels.shape[1]), result.measurements
    rows: list[dict[str, object]] = [{"kind": "room", "height_m": result.ceiling_height_m}]
    for summary in layout.class_summaries(measurements):
        rows.append({"kind": "class", "label": _as_text(summary.name), "area_m2": summary.area_m2})
    for instance in layout.instances(result.confidence, measurements):
        row = instance.model_dump(include={"area_m2", "width_m", "height_m", "score"})
        row |= zip(("x_m", "y_m", "z_m"), instance.center_m or (), strict=False)
        rows.append(row | {"kind": "instance", "label": _as_text(instance.label), "instance": instance.id})
    return _table({"photo": _as_text(name), **row} for row in rows)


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
