"""The boundaries between segments as curves, which can be moved onto the photo's edges and filled at any size.

The work follows the length of the boundaries, and not the number of the photo's pixels.
"""

from functools import cached_property

from panoseg.inputs import Panorama
from panoseg.outputs.arrays import Bytes, Floats
from panoseg.outputs.edges.curves import Curves
from panoseg.outputs.edges.fill import fill
from panoseg.outputs.edges.reframe import reframed
from panoseg.outputs.edges.rings import Outlines
from panoseg.outputs.edges.snap import snap
from panoseg.outputs.edges.straighten import find_lines, straighten
from panoseg.outputs.edges.trace import trace
from panoseg.outputs.frame import Frame
from panoseg.outputs.runs import IdRuns, find_runs
from panoseg.outputs.segments import Segments

# A room's boundaries have a tenth as many points. Labels with more are noise, and would take gigabytes to sharpen.
_MOST_POINTS = 300_000


class Edges:
    def __init__(self, segments: Segments, logits: Floats, unrefined: Bytes, panorama: Panorama) -> None:
        self._segments, self._logits, self._unrefined, self._photo = segments, logits, unrefined, panorama.detail
        self._frame = Frame.as_fine_as(panorama.placement, segments.ids.shape)

    def columns(self, frame: Frame) -> IdRuns:
        """The segment of every pixel of `frame`, as runs down its columns."""
        if frame.is_level_sphere and frame == self._frame:
            return find_runs(self._segments.ids.T)
        return fill(self._curves(frame), frame.size)

    def outlines(self, frame: Frame) -> Outlines:
        return Outlines(self._curves(frame), frame.pixel_angles[1])

    def _curves(self, frame: Frame) -> Curves:
        return self._sharpened if frame.size[1] > self._frame.size[1] else self._traced

    @cached_property
    def _traced(self) -> Curves:
        ids = reframed(self._segments, self._logits, self._unrefined, self._frame)
        return trace(ids, self._frame, self._segments.classes, self._logits)

    @cached_property
    def _sharpened(self) -> Curves:
        if self._photo is None or len(self._traced.points) > _MOST_POINTS:
            return self._traced
        return straighten(snap(self._traced, self._photo), find_lines(self._traced, self._photo))
