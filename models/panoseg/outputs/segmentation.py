"""The result for one panorama. Only the logits are there at first: each other part is made when it is asked for."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from panoseg.inputs import Panorama
from panoseg.outputs.arrays import Bools, Bytes, Floats
from panoseg.outputs.edges import Edges
from panoseg.outputs.frame import Frame
from panoseg.outputs.layout import Layout
from panoseg.outputs.regions import NO_LABEL
from panoseg.outputs.schema import ClassSummary, Instance
from panoseg.outputs.segments import Segments, find_segments
from panoseg.refine.vote import vote
from panoseg.room.measure import Measurements, measure
from panoseg.room.surface import Surface, fit_surface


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
    warnings: tuple[str, ...] = ()
    timings_ms: dict[str, float] = field(default_factory=dict)
    proposals: Bools | None = field(default=None, repr=False)
    """With refinement, SAM's merged masks [n, 512, 1024], largest first."""

    @cached_property
    def labels(self) -> Bytes:
        """Class ids on the input's grid; 255 where the input has no picture."""
        return self.layout().labels()

    @cached_property
    def instances(self) -> list[Instance]:
        """Largest first."""
        return self.layout().instances(self.confidence, self.measurements)

    @cached_property
    def class_summaries(self) -> list[ClassSummary]:
        """The pixels, coverage and area of each class that is present."""
        return self.layout().class_summaries(self.measurements)

    @property
    def ceiling_height_m(self) -> float | None:
        """None without depth, or if the floor or the ceiling is not in sight."""
        return self.measurements.ceiling_height if self.measurements else None

    @cached_property
    def grid_labels(self) -> Bytes:
        """Class ids on the model's grid, after refinement."""
        seen = self.panorama.seen
        labels = self._unrefined if seen is None else np.where(seen, self._unrefined, NO_LABEL)
        return labels if self.proposals is None else vote(labels, self.proposals)

    @cached_property
    def confidence(self) -> Floats:
        """The probability that the network gave to each of `grid_labels`."""
        labelled = self.grid_labels != NO_LABEL
        best = self.logits.max(axis=0)
        chosen = np.take_along_axis(self.logits, (self.grid_labels * labelled)[None], axis=0)[0]
        probability = np.exp(chosen - best) / sum(np.exp(plane - best) for plane in self.logits)
        return np.where(labelled, probability, 0)

    @cached_property
    def segments(self) -> Segments:
        return find_segments(self.grid_labels, self.proposals)

    @cached_property
    def surface(self) -> Surface | None:
        depth = self.panorama.depth
        return None if depth is None else fit_surface(depth, self.segments.ids)

    @cached_property
    def measurements(self) -> Measurements | None:
        return measure(self.surface, self.segments.classes, self.classes) if self.surface else None

    def layout(self, max_width: int | None = None) -> Layout:
        """The segments on the input's grid, or on a smaller one of the same shape."""
        placement = self.panorama.placement
        return Layout(self.segments, self._edges, Frame.fitted(placement, placement.size, max_width), self.classes)

    @cached_property
    def _edges(self) -> Edges:
        return Edges(self.segments, self.logits, self._unrefined)

    @cached_property
    def _unrefined(self) -> Bytes:
        # np.argmax would first copy all the logits with the classes innermost.
        labels, best = np.zeros(self.logits.shape[1:], np.uint8), self.logits[0].copy()
        for label, plane in enumerate(self.logits):
            labels[plane > best] = label
            np.maximum(best, plane, out=best)
        return labels
