"""The result for one panorama. Only the logits are there at first: each other part is made when it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from panoseg.geometry.sphere import solid_angles
from panoseg.inputs import Panorama
from panoseg.outputs.arrays import Bools, Bytes, Floats
from panoseg.outputs.edges import Edges
from panoseg.outputs.frame import Frame
from panoseg.outputs.layout import Layout
from panoseg.outputs.nadir import with_one_holder
from panoseg.outputs.regions import NO_LABEL
from panoseg.outputs.schema import ClassSummary, Instance, Pose
from panoseg.outputs.segments import Segments, find_parts, find_segments
from panoseg.outputs.selection import class_ids
from panoseg.outputs.softmax import Softmax, softmax
from panoseg.refine.vote import resize_nearest, vote
from panoseg.room import survey_room
from panoseg.room.measure import Measurements, measure
from panoseg.room.schema import NO_ROOM, Room
from panoseg.room.surface import Surface, fit_surface

_MOSTLY = 0.5
_OUTDOORS = f"{NO_ROOM}the photo is mostly outdoors; the model is made for rooms, so check its labels"


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Most users want `labels`, `classes` and `instances`."""

    panorama: Panorama = field(repr=False)
    model: str
    classes: tuple[str, ...]
    """Names, by id."""
    logits: Floats = field(repr=False)
    """Float32 [classes, H, W] on the model's grid (the whole sphere, level), before refinement."""
    modalities: tuple[str, ...] = ("rgb",)
    input_warnings: tuple[str, ...] = ()
    """What was noticed before the network ran. `warnings` adds what its labels show."""
    timings_ms: dict[str, float] = field(default_factory=dict)
    proposals: Bools | None = field(default=None, repr=False)
    """With refinement, SAM's merged masks [n, 512, 1024], largest first."""
    outdoor_cells: Bools | None = field(default=None, repr=False)
    """Where the network said outdoors, on a coarse grid, if the model folds that class into another."""
    score_offsets: Mapping[str, float] = field(default_factory=dict, repr=False)
    """The model's calibration of the instances' scores, if it has one."""
    _layouts: dict[Frame, Layout] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def labels(self) -> Bytes:
        """Class ids on the input's grid; 255 where the input has no picture."""
        return self.layout().labels()

    def mask(self, *classes: str) -> Bools:
        """Where `labels` holds any of these classes. Case and spaces do not matter, and an unknown name is refused."""
        return np.isin(np.arange(256), class_ids(classes, self.classes))[self.labels]

    @cached_property
    def instances(self) -> list[Instance]:
        """Largest first."""
        return self.layout().instances(self.measurements)

    @cached_property
    def class_summaries(self) -> list[ClassSummary]:
        """The pixels, coverage and area of each class that is present."""
        return self.layout().class_summaries(self.measurements)

    @property
    def ceiling_height_m(self) -> float | None:
        """None without depth, outdoors, or if the floor or the ceiling is not in sight."""
        return self.measurements.ceiling_height if self.measurements and not self._mostly_outdoors else None

    @property
    def room(self) -> Room | None:
        """None with neither depth nor a camera height, and where no room can be made out: `warnings` then says why."""
        return self._survey[0]

    @property
    def pose(self) -> Pose | None:
        """The camera's tilt that was undone. None if nothing gave one, and the photo was taken as level."""
        placement = self.panorama.placement
        if placement.pose_source is None:
            return None
        return Pose(pitch=round(placement.pitch, 3), roll=round(placement.roll, 3), source=placement.pose_source)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Everything doubtful about the inputs or the result."""
        return (*self.input_warnings, *self._survey[1])

    @cached_property
    def grid_labels(self) -> Bytes:
        """Class ids on the model's grid, after refinement."""
        seen = self.panorama.seen
        labels = self._softmax.labels if seen is None else np.where(seen, self._softmax.labels, NO_LABEL)
        return with_one_holder(labels if self.proposals is None else vote(labels, self.proposals), self.classes)

    @cached_property
    def confidence(self) -> Floats:
        """The probability that the network gave to each of `grid_labels`."""
        labels, probability = self.grid_labels, self._softmax.peak.copy()
        changed = (labels != self._softmax.labels) & (labels != NO_LABEL)
        if changed.any():
            rows, columns = np.nonzero(changed)
            probability[changed] = np.exp(self.logits[labels[changed], rows, columns] - self._softmax.log_sum[changed])
        probability[labels == NO_LABEL] = 0
        return probability

    def probability(self, labels: Sequence[int]) -> Floats:
        """On the model's grid, the probability that a pixel has any of these class ids."""
        total: Floats = np.exp(self.logits[list(labels)] - self._softmax.log_sum).sum(axis=0)
        return total

    @cached_property
    def segments(self) -> Segments:
        parts, label_of = find_parts(self.grid_labels, self.classes, self.proposals, self.panorama.depth)
        return find_segments(parts, label_of, self.confidence, self.classes, self.score_offsets)

    @cached_property
    def surface(self) -> Surface | None:
        depth = self.panorama.depth
        return None if depth is None else fit_surface(depth, self.segments.ids, self.panorama.placement.crop)

    @cached_property
    def measurements(self) -> Measurements | None:
        return measure(self.surface, self.segments.classes, self.classes) if self.surface else None

    def layout(self, max_width: int | None = None) -> Layout:
        """The segments on the input's grid, or on a smaller one of the same shape."""
        placement = self.panorama.placement
        frame = Frame.fitted(placement, placement.size, max_width)
        if frame not in self._layouts:
            self._layouts[frame] = Layout(self.segments, self._edges, frame, self.classes)
        return self._layouts[frame]

    @cached_property
    def _edges(self) -> Edges:
        return Edges(self.segments, self.logits, self._softmax.labels, self.panorama)

    @cached_property
    def _softmax(self) -> Softmax:
        return softmax(self.logits)

    @cached_property
    def _survey(self) -> tuple[Room | None, tuple[str, ...]]:
        return (None, (_OUTDOORS,)) if self._mostly_outdoors else survey_room(self)

    @cached_property
    def outdoors(self) -> float:
        """The share of the picture that is outdoors, by solid angle. It is 0 for a model that lacks the class."""
        labels = self.grid_labels
        if self.outdoor_cells is not None:
            outside = resize_nearest(self.outdoor_cells, labels.shape)
        elif "outdoors" in self.classes:
            outside = labels == self.classes.index("outdoors")
        else:
            return 0
        seen, angles = labels != NO_LABEL, solid_angles(labels.shape).numpy()[:, 0]
        return float((outside & seen).sum(axis=1) @ angles / max(seen.sum(axis=1) @ angles, 1e-9))

    @property
    def _mostly_outdoors(self) -> bool:
        return self.outdoors > _MOSTLY
