"""Each instance's outline, as rings of few points. Neighbours share their points, so the outlines leave no gaps."""

from collections import defaultdict

import numpy as np

from panoseg.outputs.arrays import Integers, Points, ranges
from panoseg.outputs.edges.curves import Curves, halves, peaks
from panoseg.outputs.segments import FIRST_INSTANCE

Ring = list[tuple[float, float]]
# A viewer joins two vertices along a great circle, and a flat image with a line. This close, the two agree.
_LONGEST_EDGE_DEGREES = 4
_TOLERANCE_DEGREES = (0.06, 0.15)


class Outlines:
    """As in GeoJSON, rings are cut at the seam, and one round a pole closes along the seam and the pole's edge."""

    def __init__(self, curves: Curves, pixel_degrees: float) -> None:
        angles = curves.frame.yaw(curves.points.real) + 1j * curves.frame.pitch(curves.points.imag)
        wanted = (curves.sides >= FIRST_INSTANCE).any(axis=0)
        ends, junctions, sides = curves.ends[:, wanted], curves.junctions[:, wanted], curves.sides[:, wanted]
        kept = _simplified(angles, ends, float(np.clip(pixel_degrees / 2, *_TOLERANCE_DEGREES)))
        angles, ends = angles[kept], kept.searchsorted(ends)

        edges = np.diff(angles, append=0)
        edges[ends[1]] = 0
        parts = np.ceil(np.maximum(np.abs(edges.real), np.abs(edges.imag)) / _LONGEST_EDGE_DEGREES).clip(1).astype(int)
        edge, step = ranges(parts)
        vertices = (angles[edge] + step * (edges / parts)[edge]).round(2)
        self._vertices = list(zip(vertices.real.tolist(), vertices.imag.tolist(), strict=True))

        # For each segment and junction, the chains that leave it with the segment on their left.
        self._leaving: dict[int, dict[int, list[tuple[slice, int]]]] = defaultdict(lambda: defaultdict(list))
        chains = np.concatenate([(parts.cumsum() - parts)[ends], junctions, sides]).T
        for first, last, start, end, left, right in chains.tolist():
            self._leaving[left][start].append((slice(first, last), end))
            self._leaving[right][end].append((slice(last, first, -1), start))

    def rings(self, segment: int) -> list[Ring]:
        """Rings of (yaw, pitch): anticlockwise round the segment, and clockwise round its holes."""
        leaving = {junction: list(chains) for junction, chains in self._leaving[segment].items()}
        rings = []
        for junction in leaving:
            ring: Ring = []
            while leaving[junction]:
                vertices, junction = leaving[junction].pop()
                ring += self._vertices[vertices]
            if len(ring) >= 3:
                rings.append(ring)
        return rings


def _simplified(points: Points, pieces: Integers, tolerance: float) -> Integers:
    """The points that Douglas and Peucker's method keeps. The first two cuts are always made, so no ring collapses."""
    kept = [pieces.ravel()]
    while (pieces := pieces[:, pieces[1] - pieces[0] > 1]).size:
        counts, (first, last) = pieces[1] - pieces[0] - 1, points[pieces]
        piece, step = ranges(counts)
        length, turn = np.abs(last - first), np.exp(-1j * np.angle(last - first))
        inner = (points[pieces[0][piece] + 1 + step] - first[piece]) * turn[piece]
        away, at = peaks(np.abs(inner - inner.real.clip(0, length[piece])), counts)
        cut = (away > np.minimum(tolerance, length / 5)) | (len(kept) <= 2)
        kept.append((pieces[0] + 1 + at)[cut])
        pieces = halves(pieces[:, cut], kept[-1])
    return np.sort(np.concatenate(kept))
