"""The direction of up that a room's straight lines agree on.

A straight line lies in a plane through the camera, and any short piece of its edge gives that plane's normal. Most of a
room's lines follow three axes at right angles, so most of these normals are square to one of the three.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.geometry.sphere import tangents
from panoseg.inputs.filters import blur, eroded
from panoseg.inputs.source import Array

# One piece of edge is taken from each square of so many pixels.
_CELL = 4
_STRAIGHT = 0.85
_FAINT_LEVELS = 1.5
# The poles are too stretched for an edge's direction to be read.
_POLE_DEGREES = 18
_SEARCH_PIECES = 800
_SEARCH_STEP_DEGREES = 3.5
_HEADING_BINS = 18
_TOLERANCES_DEGREES = (5, 4, 3, 3, 2, 2, 2, 2)


class Edges(NamedTuple):
    normals: Array
    """[N, 3], the clearest first."""
    weights: Array


class Fit(NamedTuple):
    up: Array
    support: float
    """The share of the edges that follow the room's axes. About 0.1 do by chance."""
    upright: float
    """The share that follow `up` itself."""


def find_edges(grey: Array, seen: Array | None) -> Edges:
    """The short, straight pieces of edge in a sphere [H, W] whose sides are multiples of 4."""
    height, width = grey.shape
    axes = _axes(height, width)
    smooth = blur(grey.astype(np.float32), 0.7)
    across, down = (cv2.Scharr(smooth, -1, x, 1 - x, scale=1 / 32) for x in (1, 0))
    circle = axes[:, :1, 1, 2]  # The cosine of each row's pitch.
    east, north = across / circle, -down

    strength = cv2.magnitude(east, north) * (circle > math.sin(math.radians(_POLE_DEGREES)))
    if seen is not None:
        strength *= eroded(seen, 5)
    cells = strength.reshape(height // _CELL, _CELL, -1, _CELL).swapaxes(1, 2).reshape(-1, _CELL**2)
    cell, inside = np.divmod(np.arange(len(cells)), width // _CELL), np.divmod(cells.argmax(axis=1), _CELL)
    at = (_CELL * cell[0] + inside[0], _CELL * cell[1] + inside[1])

    # The structure tensor: the direction in which the picture changes round each pixel, and how single that is.
    ee, nn, en = (blur(product, 2)[at] for product in (east * east, north * north, east * north))
    straightness = np.hypot(ee - nn, 2 * en) / (ee + nn + 1e-6)
    angle = 0.5 * np.arctan2(2 * en, ee - nn)[:, None]
    normals = np.cos(angle) * axes[at][:, 0] + np.sin(angle) * axes[at][:, 1]
    clarity = (straightness - _STRAIGHT) / (1 - _STRAIGHT) * np.clip(strength[at] / _FAINT_LEVELS - 0.3, 0, 1)
    order = np.argsort(-clarity)[: np.count_nonzero(clarity > 0)]
    return Edges(normals[order], (clarity * circle[at[0], 0])[order])


def fit_up(edges: Edges, guess: Array, within_degrees: float) -> Fit:
    """The room's axis that is best supported near a unit vector. There must be some edges."""
    frames = _frames_near(guess, within_degrees)
    every = max(1, len(edges.weights) // (2 * _SEARCH_PIECES))
    normals, weights = (part[::every][:_SEARCH_PIECES] for part in edges)
    x, y, z = frames.swapaxes(0, 1) @ normals.T  # Each [frames, pieces].
    upright = np.abs(z) < math.sin(math.radians(_SEARCH_STEP_DEGREES))
    # Any other piece, if it is level, has a heading. The walls' headings are the same but for quarter turns.
    bins = (np.arctan2(y, x) * (_HEADING_BINS / (math.pi / 2)) + 2 * _HEADING_BINS).astype(int) % _HEADING_BINS
    bins += _HEADING_BINS * np.arange(len(frames))[:, None]
    votes = np.bincount(bins.ravel(), (weights * ~upright).ravel(), len(frames) * _HEADING_BINS).reshape(
        len(frames), -1
    )
    votes += np.roll(votes, 1, axis=1)
    best, heading = divmod(int((votes + (upright @ weights)[:, None]).argmax()), _HEADING_BINS)
    return _refine(edges, _turn(np.array([0, 0, -heading * math.pi / 2 / _HEADING_BINS])) @ frames[best])


def _refine(edges: Edges, frame: Array) -> Fit:
    """Turn the axes, which are the rows of `frame`, by Gauss-Newton steps in which ever fewer edges count."""
    for tolerance in np.sin(np.radians(_TOLERANCES_DEGREES)):
        local = edges.normals @ frame.T
        axis = np.abs(local).argmin(axis=1)
        miss = local[np.arange(len(local)), axis]
        weights = edges.weights * np.exp(-((miss / tolerance) ** 2))
        slope = np.cross(local, np.eye(3)[axis])
        weighted = slope.T * weights
        frame = _turn(-np.linalg.solve(weighted @ slope + 1e-3 * np.eye(3), weighted @ miss)) @ frame
    shares = np.bincount(axis, weights, 3) / edges.weights.sum()
    return Fit(frame[2], float(shares.sum()), float(shares[2]))


def _frames_near(up: Array, within_degrees: float) -> Array:
    """Sets of axes [F, 3, 3] whose third rows cover a cone evenly, on a sunflower's spiral."""
    count = math.ceil(math.pi * (within_degrees / _SEARCH_STEP_DEGREES) ** 2)
    away, around = math.radians(within_degrees) * np.sqrt(np.arange(count) / count), np.arange(count) * 2.39996
    _, first, second = np.linalg.svd(up[None])[2]
    ups = np.outer(np.cos(away), up) + np.sin(away)[:, None] * (
        np.outer(np.cos(around), first) + np.outer(np.sin(around), second)
    )
    x = np.cross(first, ups)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return np.stack([x, np.cross(ups, x), ups], axis=1).astype(np.float32)


def _turn(vector: Array) -> Array:
    return cv2.Rodrigues(vector)[0]


@cache
def _axes(height: int, width: int) -> Array:
    return tangents((height, width)).numpy()
