"""The segments laid out on one grid: its labels, and its classes and instances as the reply describes them."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from panoseg.outputs import shapes
from panoseg.outputs.arrays import Bools, Bytes
from panoseg.outputs.edges import Edges
from panoseg.outputs.edges.rings import Outlines
from panoseg.outputs.frame import Frame
from panoseg.outputs.palette import class_colors
from panoseg.outputs.runs import Runs, encode, find_runs
from panoseg.outputs.schema import ClassSummary, Instance
from panoseg.outputs.segments import FIRST_INSTANCE, Segments
from panoseg.room.measure import Measurements


class Layout:
    def __init__(self, segments: Segments, edges: Edges, frame: Frame, classes: tuple[str, ...]) -> None:
        self.frame = frame
        self._segments, self._edges, self._classes = segments, edges, classes
        self._columns = edges.columns(frame)

    def labels(self) -> Bytes:
        return self._columns.paint(self._segments.classes)

    def mask(self, labels: Sequence[int]) -> Bools:
        return self._columns.paint(np.isin(self._segments.classes, labels).view(np.uint8)).view(np.bool_)

    @property
    def ids(self) -> NDArray[np.uint16]:
        return self._columns.paint(np.arange(len(self._segments.classes), dtype=np.uint16))

    def instance_rows(self, labels: Sequence[int]) -> dict[int, Runs]:
        """By segment id, the runs along the rows of each instance that has one of these labels."""
        label_of = self._segments.classes
        return {
            index: rows
            for index, rows in find_runs(self.ids).by_id().items()
            if index >= FIRST_INSTANCE and label_of[index] in labels
        }

    def class_summaries(self, measurements: Measurements | None) -> list[ClassSummary]:
        label_of = self._segments.classes
        sizes = [(_pixels(runs), shapes.solid_angle(runs, self.frame)) for runs in self._runs.values()]
        pixels, solid_angles = (np.bincount(label_of[list(self._runs)], one, 256) for one in np.transpose(sizes))
        return [
            ClassSummary(
                id=label,
                name=name,
                color=color,
                pixels=int(pixels[label]),
                coverage=round(solid_angles[label] / (4 * math.pi), 6),
                area_m2=round(measurements.areas[label_of == label].sum(), 4) if measurements else None,
            )
            for label, (name, color) in enumerate(zip(self._classes, class_colors(self._classes), strict=True))
            if pixels[label]
        ]

    def instances(self, measurements: Measurements | None) -> list[Instance]:
        """Those with at least one pixel on this grid."""
        outlines = self._edges.outlines(self.frame)
        return [self._instance(index, outlines, measurements) for index in self._runs if index >= FIRST_INSTANCE]

    def _instance(self, index: int, outlines: Outlines, measurements: Measurements | None) -> Instance:
        runs, label = self._runs[index], int(self._segments.classes[index])
        yaw, pitch = shapes.centre(runs, self.frame)
        box = measurements.boxes.get(index) if measurements else None
        instance = Instance(
            id=index - FIRST_INSTANCE + 1,
            label=self._classes[label],
            class_id=label,
            score=round(float(self._segments.scores[index]), 4),
            rle=encode(runs, self.frame.size),
            bbox=shapes.bounding_box(runs),
            pixels=_pixels(runs),
            solid_angle=round(shapes.solid_angle(runs, self.frame), 6),
            yaw=yaw,
            pitch=pitch,
            yaw_range=shapes.yaw_range(runs, self.frame),
            pitch_range=shapes.pitch_range(runs, self.frame),
            polygons=[],
            area_m2=round(measurements.areas[index], 4) if measurements else None,
            center_m=box.center if box else None,
            width_m=box.width if box else None,
            height_m=box.height if box else None,
        )
        # Validating thousands of vertices would hold the interpreter's lock for nothing.
        return instance.model_copy(update={"polygons": outlines.rings(index)})

    @cached_property
    def _runs(self) -> dict[int, Runs]:
        return self._columns.by_id()


def _pixels(runs: Runs) -> int:
    return int(np.sum(runs.end - runs.start))
