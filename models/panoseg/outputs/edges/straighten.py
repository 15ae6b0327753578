"""Find the stretches of boundary that the photo shows to be straight, and redraw them with sharp corners.

A straight line in the room is a great circle on the sphere: the rays at right angles to one vector, its pole.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from panoseg.outputs.arrays import Bools, Bytes, Floats, Integers, ranges
from panoseg.outputs.edges.band import OFFSETS, STEP, gradients, strength
from panoseg.outputs.edges.curves import Curves, halves, peaks

# Lengths are in the model's pixels.
_SHORTEST = 9
_MOST_WOBBLE = 4
_WOBBLE_PER_LENGTH = 0.05
_SPREAD = 1.3
_NOTCH = 1.5
_ROUNDED_CORNER = 5
_FARTHEST_CORNER = 5
# A line is tried at this many places, and the photo must show the same edge at this share of them.
_PLACES = np.linspace(0.04, 0.96, 24, dtype=np.float32)
_LEAST_SUPPORT = 0.85
_FAINTEST = 2
# The lines that are tried, as the offsets of their two ends.
_TRIED = np.stack(np.meshgrid(OFFSETS, OFFSETS)).reshape(2, -1)


class Lines(NamedTuple):
    pieces: Integers
    """[2, n]: the first and last point of each stretch, in order."""
    poles: Floats
    """[n, 3]"""


def find_lines(curves: Curves, photo: Bytes) -> Lines:
    """Cut the chains at their farthest points, as Douglas and Peucker do, until the photo shows a line along each."""
    rays, pixel = curves.frame.rays(curves.points), math.radians(curves.frame.pixel_angles[0])
    found: list[Integers] = [np.empty((2, 0), np.intp)]
    poles: list[Floats] = [np.empty((0, 3))]
    pieces = curves.ends[:, curves.movable]
    while (pieces := pieces[:, pieces[1] - pieces[0] >= _SHORTEST]).size:
        wobble, farthest = _farthest(rays, pieces)
        start, end = rays[pieces]
        length = np.linalg.norm(end - start, axis=1)
        straight = wobble <= np.minimum(_MOST_WOBBLE * pixel, _WOBBLE_PER_LENGTH * length)
        straight &= (length >= _SHORTEST * pixel) & (length < 1.7)
        if straight.any():
            best, shown = _best_lines(curves, photo, rays, pieces[:, straight], farthest[straight])
            straight[straight] = shown
            found.append(pieces[:, straight])
            poles.append(best[shown])
        pieces = halves(pieces[:, ~straight], farthest[~straight])
    pieces = np.concatenate(found, axis=1)
    order = pieces[0].argsort()
    return Lines(pieces[:, order], np.concatenate(poles)[order])


def straighten(curves: Curves, lines: Lines) -> Curves:
    """Put the lines' points on them, and each corner and junction where its lines cross."""
    frame, index = curves.frame, np.arange(len(curves.points))
    pieces = _over_rounded_corners(curves, lines.pieces)
    # A knot is a junction or an end of a line. Several points, of different chains, may be one knot.
    knot = index + curves.junctions.size
    knot[curves.ends] = curves.junctions
    tied = np.union1d(curves.ends, pieces)
    knot[tied] = np.unique(knot[tied], return_inverse=True)[1]
    rays, starts = frame.rays(curves.points), np.zeros((knot[tied].max() + 1, 3))
    np.add.at(starts, knot[tied], rays[tied])
    corners = _crossings(_unit(starts), knot[pieces], lines.poles, math.radians(frame.pixel_angles[0]))
    fixed = curves.ends[:, ~curves.movable]
    corners[knot[fixed]] = rays[fixed]

    # The points next to a knot follow it, so that no kink is left.
    before, after = tied[tied.searchsorted(index, "right") - 1], tied[tied.searchsorted(index)]
    reach, moves = (after - before).clip(1, _FARTHEST_CORNER), np.zeros_like(rays)
    moves[tied] = corners[knot[tied]] - rays[tied]
    for end in (before, after):
        rays += moves[end] * (1 - np.abs(index - end) / reach).clip(0)[:, None]
    rays[tied] = corners[knot[tied]]

    first, last = (_unit(end - _dot(end, lines.poles)[:, None] * lines.poles) for end in rays[pieces])
    line, step = ranges(pieces[1] - pieces[0] - 1)
    share = (step / (pieces[1] - pieces[0] - 2)[line])[:, None]
    rays[pieces[0, line] + 1 + step] = (1 - share) * first[line] + share * last[line]

    points = np.where(curves.movable[curves.chain], frame.positions(rays, curves.points), curves.points)
    # Chains must meet exactly, whatever rounding did.
    junctions = np.empty(curves.junctions.size, points.dtype)
    junctions[curves.junctions] = points[curves.ends]
    junctions[curves.junctions[:, ~curves.movable]] = curves.points[fixed]
    points[curves.ends] = junctions[curves.junctions]
    return replace(curves, points=frame.clip(points))


def _farthest(rays: Floats, pieces: Integers) -> tuple[Floats, Integers]:
    """How far each piece strays from the arc between its ends, in radians, and at which point."""
    counts = pieces[1] - pieces[0] - 1
    piece, step = ranges(counts)
    first, last = rays[pieces]
    inner, middle = rays.take(pieces[0].repeat(counts) + 1 + step, axis=0), _unit(first + last)
    aside = np.abs(_dot(inner, _unit(np.cross(first, last)).repeat(counts, axis=0)))
    beyond = np.arccos(_dot(inner, middle.repeat(counts, axis=0)).clip(-1, 1))
    beyond -= np.arccos(_dot(first, middle).clip(-1, 1))[piece]
    wobble, at = peaks(np.maximum(aside, beyond), counts)
    return wobble, pieces[0] + 1 + at


def _best_lines(
    curves: Curves, photo: Bytes, rays: Floats, pieces: Integers, farthest: Integers
) -> tuple[Floats, Bools]:
    """The pole of the line near each piece along which the photo changes most, and whether it does so all along."""
    frame, count = curves.frame, pieces.shape[1]
    pixel = math.radians(frame.pixel_angles[0])
    samples = np.rint(pieces[0, :, None] + _PLACES * (pieces[1] - pieces[0])[:, None]).astype(np.intp)
    first, last = rays[pieces]
    left = _unit(np.cross(last, first))[:, None]
    # The band is centred on the least-squares line through the piece.
    slope, start = np.polyfit(_PLACES, _dot(rays[samples], left).T, 1)
    first, last = first + start[:, None] * left[:, 0], last + (start + slope)[:, None] * left[:, 0]
    along = _unit((1 - _PLACES[:, None]) * first[:, None] + _PLACES[:, None] * last[:, None])
    points = frame.positions(along, curves.points[samples])
    normals = frame.positions(along + pixel * left, points) - points
    band = gradients(photo, frame, points.ravel(), normals.ravel()).reshape(count, -1, 3)

    means = (band.transpose(2, 0, 1).reshape(3 * count, -1) @ _line_weights()).reshape(3, count, -1)
    (one, other), (to_left, to_right) = _TRIED, np.median(curves.leeway[:, samples], axis=2)[..., None]
    score = strength(means.transpose(1, 2, 0)) * np.exp(-(one**2 + one * other + other**2) / (6 * _SPREAD**2))
    score *= (one + other <= 2 * to_left) & (one + other >= -2 * to_right)
    best, each = score.argmax(axis=1), np.arange(count)
    from_best = _TRIED[:, None] - _TRIED[:, best, None]
    beside = (np.abs(from_best) < 2.5 * STEP).all(axis=0)
    lead = score - 0.7 * score[each, best, None]
    near_best = lead.clip(min=0) * beside + 1e-12
    one, other = (_TRIED @ near_best.T / near_best.sum(axis=1))[..., None] * pixel * left[:, 0]

    mean = means[:, each, best].T
    on_line = (band @ mean[..., None])[..., 0] * _line_weights().T[best] * len(_PLACES)
    agrees = on_line.reshape(count, len(_PLACES), -1).sum(axis=2) > 0.25 * _dot(mean, mean)[:, None]
    shown = (agrees.mean(axis=1) >= _LEAST_SUPPORT) & (strength(mean) >= _FAINTEST)
    poles = _unit(np.cross(first + one, last + other))
    # Where the boundary leaves the line and so does the photo's edge, there is a real notch.
    place = np.abs(samples - farthest[:, None]).argmin(axis=1)
    return poles, shown & (agrees[each, place] | (np.abs(_dot(rays[farthest], poles)) < _NOTCH * pixel))


@cache
def _line_weights() -> Floats:
    """[places x offsets, lines]: the matrix that averages a band along each line that is tried."""
    offsets = (1 - _PLACES[:, None]) * _TRIED[0] + _PLACES[:, None] * _TRIED[1]
    shares: Floats = np.maximum(1 - np.abs(offsets[:, None] - OFFSETS[:, None]) / STEP, 0) / len(_PLACES)
    return shares.reshape(-1, _TRIED.shape[1])


def _over_rounded_corners(curves: Curves, pieces: Integers) -> Integers:
    """Lengthen the lines over a short stretch to the next line, or to their chain's end."""
    first, last = pieces
    start, end = curves.ends[:, curves.chain[first]]
    longer = np.stack(
        [np.where(first - start <= _ROUNDED_CORNER, start, first), np.where(end - last <= _ROUNDED_CORNER, end, last)]
    )
    meet = np.flatnonzero((start[1:] == start[:-1]) & (first[1:] - last[:-1] <= _ROUNDED_CORNER))
    longer[1, meet] = longer[0, meet + 1] = (last[meet] + first[meet + 1]) // 2
    return longer


def _crossings(starts: Floats, knots: Integers, poles: Floats, pixel: float) -> Floats:
    """Move each of `starts` to the least-squares crossing of the lines that end at it, whose `knots` are [2, n]."""
    lines = np.zeros((len(starts), 3, 3))
    for ends in knots:
        np.add.at(lines, ends, poles[:, :, None] * poles[:, None])
    # The damping holds a knot in place along one line, or along two that are nearly parallel.
    move = -np.linalg.solve(lines + 0.02 * np.eye(3), lines @ starts[..., None])[..., 0]
    return _unit(starts + move / (np.linalg.norm(move, axis=1, keepdims=True) / (_FARTHEST_CORNER * pixel)).clip(1))


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...k,...k->...", first, second))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(_dot(vectors, vectors) + 1e-24)[..., None])
