"""Boundaries as chains of points. All chains lie end to end in one array, so each step is one array operation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panoseg.outputs.arrays import Bools, Floats, Integers, Points
from panoseg.outputs.frame import Frame, nearest
from panoseg.outputs.regions import NO_LABEL

OUTSIDE = -1
"""The id beyond the picture's border."""
# A side that is thicker than this many pixels does not limit how far a boundary may move.
_THICK = 6


@dataclass(frozen=True, eq=False)
class Curves:
    """A chain is the boundary between two segments, from one junction to the next.

    The picture's border is made of chains too, so those of one segment always close into rings.
    """

    frame: Frame
    """The input's picture, with pixels as large as the model's. Positions and distances are in these pixels."""
    ids: Integers
    """The segments on that frame."""
    points: Points
    ends: Integers
    """[2, chains]: the index of each chain's first and last point."""
    junctions: Integers
    """[2, chains]: the junctions at those points, numbered from 0."""
    sides: Integers
    """[2, chains]: the ids to its left and to its right."""

    @cached_property
    def chain(self) -> Integers:
        """The chain of each point."""
        return np.repeat(np.arange(self.ends.shape[1]), self.ends[1] - self.ends[0] + 1)

    @cached_property
    def movable(self) -> Bools:
        """For each chain, whether there is a picture on both sides."""
        return np.asarray(~np.isin(self.sides, (OUTSIDE, NO_LABEL)).any(axis=0))

    @cached_property
    def normals(self) -> Points:
        """At each point, the step to the left that spans one pixel's angle on the sphere."""
        smooth = self.smoothed(self.points, (1, 2))
        before, after = self._neighbours(1)
        tangent = smooth[after] - smooth[before]
        radius = np.cos(np.radians(self.frame.pitch(smooth.imag))).clip(0.1)
        unit = np.exp(1j * np.arctan2(tangent.imag, tangent.real * radius))
        normals: Points = unit.imag / radius - 1j * unit.real
        return normals

    @cached_property
    def leeway(self) -> Floats:
        """[2, points]: how far each may move left and right. That is under half way through, so a thin leg stays."""
        steps = np.array([1, -1])[:, None, None] * (np.arange(_THICK)[:, None] + 0.75)
        probes = self.points + steps * self.normals
        own = nearest(self.ids, probes.imag, probes.real) == self.sides[:, None, self.chain]
        return np.asarray(0.4 * np.logical_and.accumulate(own, axis=1).sum(axis=1), np.float32)

    def smoothed(self, points: Points, steps: tuple[int, ...]) -> Points:
        """Positions averaged along the chains, with those `steps` away in turn. The chains' ends stay."""
        index = np.arange(len(points))
        to_end = np.abs(self.ends[:, self.chain] - index).min(axis=0)
        for step in steps:
            reach = to_end.clip(max=step)
            points = (points[index - reach] + 2 * points + points[index + reach]) / 4
        return points

    def averaged(self, values: Floats, steps: tuple[int, ...]) -> Floats:
        """Values [points, ...] averaged along the chains in the same way, up to their ends."""
        for step in steps:
            before, after = self._neighbours(step)
            values = (values.take(before, axis=0) + values.take(after, axis=0) + 2 * values) / 4
        return values

    def _neighbours(self, step: int) -> tuple[Integers, Integers]:
        index = np.arange(len(self.points))
        return np.maximum(index - step, self.ends[0][self.chain]), np.minimum(index + step, self.ends[1][self.chain])


def halves(pieces: Integers, at: Integers) -> Integers:
    """Pieces [2, n] of chains, as their first and last points, each cut in two at a point."""
    return np.concatenate([[pieces[0], at], [at, pieces[1]]], axis=1)


def peaks(values: Floats, counts: Integers) -> tuple[Floats, Integers]:
    """The largest of each `counts` values in turn, and its position among them."""
    starts = counts.cumsum() - counts
    largest = np.maximum.reduceat(values, starts)
    found = np.flatnonzero(values == largest.repeat(counts))
    return largest, found[found.searchsorted(starts)] - starts
