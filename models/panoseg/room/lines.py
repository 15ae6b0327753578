"""What the picture's straight edges tell: the camera's last degree or two of tilt, and the direction of the walls.

An edge and the camera span a plane. Whatever straight line made the edge is square to that plane's normal.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoseg.outputs.arrays import Bytes, Floats
from panoseg.room.view import COLUMNS, PITCH, SPARSE, YAWS, Role

_BINS = 360
_QUARTER = math.pi / 2
# A tilt outside these degrees is taken to be noise, or the work of something that is not upright.
_TILTS = (0.5, 5)
_LEAST_EDGES = 50


class Edges(NamedTuple):
    normals: Floats
    """[n, 3]: the unit normal of each edge's plane."""
    weights: Floats
    """[n]: from 0 to 1, by its contrast."""


def photo_edges(grey: Bytes) -> Edges:
    return _edges(grey, faint=2)


def find_level(edges: Edges) -> Floats:
    """The small rotation [3, 3] after which the most edges are upright, or run along two square, level directions.

    A tilt of 1° changes no label, but can make the floor's area wrong by a tenth.
    """
    heading = _votes(*edges, blur_degrees=2).argmax() * _QUARTER / _BINS
    normals, weights = np.ascontiguousarray(edges.normals[::2].T), edges.weights[::2]
    axes = _turn(np.array([0, 0, -heading]))  # Its columns are the three directions.
    for tolerance in np.radians(np.geomspace(4, 1, 8), dtype=np.float32):
        x, y, z = misses = axes.T @ normals
        trust = 1 / (1 + (misses / tolerance) ** 2) ** 2
        trust *= weights * (trust == trust.max(axis=0))
        # One Gauss-Newton step. The identity keeps the axes still in a direction that few edges tell of.
        matrix, pull = np.eye(3), np.zeros(3)
        for miss, weight, slopes in zip(misses, trust, ((0 * x, -z, y), (z, 0 * y, -x), (-y, x, 0 * z)), strict=True):
            weighted = np.array(slopes) * weight
            matrix, pull = matrix + weighted @ np.array(slopes).T, pull - weighted @ miss
        axes = axes @ _turn(np.linalg.solve(matrix, pull))
    up = axes[:, 2]
    if trust.sum() < _LEAST_EDGES or not _TILTS[0] < math.degrees(math.hypot(*up[:2])) < _TILTS[1]:
        return np.eye(3, dtype=np.float32)
    return _turn(np.array([up[1], -up[0], 0]))


def _turn(vector: Floats) -> Floats:
    """The rotation about a vector, by its length in radians."""
    return np.asarray(cv2.Rodrigues(vector)[0], np.float32)


def find_heading(edges: Edges, level: Floats, probabilities: Floats) -> float:
    """The yaw of one wall's normal in radians, up to a quarter turn.

    The photo's edges are precise, but may be those of tiles laid diagonally. The labels' borders are vague, but are
    certainly those of the walls. So the labels choose among the directions that the photo offers.
    """
    borders = _edges(cv2.GaussianBlur(probabilities[Role.FLOOR] + probabilities[Role.CEILING], (3, 9), 0), faint=0.04)
    score = _votes(edges.normals @ level.T, edges.weights, blur_degrees=1) + _votes(*borders, blur_degrees=3)
    return float(score.argmax() * _QUARTER / _BINS)


def _edges(image: NDArray[Any], faint: float) -> Edges:
    """From the structure tensor of an image with all the columns, or those at YAWS. A `faint` slope weighs a half."""
    spacing = COLUMNS // image.shape[1]
    across = cv2.Scharr(image, cv2.CV_32F, 1, 0, scale=1 / (32 * spacing))
    down = cv2.Scharr(image, cv2.CV_32F, 0, 1, scale=1 / 32)
    # Every other row is enough, and near the poles the picture is too distorted.
    rows = np.flatnonzero(np.abs(PITCH) < math.radians(70))[::2]
    products = (across * across, across * down, down * down)
    blurred = (cv2.blur(product, (max(3, 7 // spacing), 9))[SPARSE if spacing == 1 else ...] for product in products)
    xx, xy, yy = (np.asarray(product[rows], np.float32) for product in blurred)
    energy = xx + yy
    chosen = ((xx - yy) ** 2 + 4 * xy**2 > (0.85 * energy) ** 2) & (energy > faint**2 / 4)
    row, column = np.nonzero(chosen)
    pitch, yaw = PITCH[rows].astype(np.float32)[row], YAWS.astype(np.float32)[column]
    gradient = np.arctan2(2 * xy[chosen], (xx - yy)[chosen]) / 2
    east, north = np.cos(gradient) / np.cos(pitch), -np.sin(gradient)
    outwards = -north * np.sin(pitch)
    x, y = east * np.cos(yaw) + outwards * np.sin(yaw), outwards * np.cos(yaw) - east * np.sin(yaw)
    normals = np.stack([x, y, north * np.cos(pitch)]) / np.sqrt(east**2 + north**2)
    return Edges(normals.T, energy[chosen] / (energy[chosen] + faint**2))


def _votes(normals: Floats, weights: Floats, blur_degrees: float) -> Floats:
    """A histogram of the directions that the edges would have if they were horizontal. Its highest bin is 1."""
    x, y, z = normals.T
    # Upright edges say nothing about the heading, and neither do those along the horizon.
    useful = (np.abs(z) > 0.2) & (np.abs(z) < 0.99)
    bins = np.rint(np.arctan2(x, y) / _QUARTER * _BINS).astype(np.intp) % _BINS
    blur = np.exp(-2 * (math.pi * np.fft.rfftfreq(_BINS, 90 / _BINS) * blur_degrees) ** 2)
    smooth = np.fft.irfft(np.fft.rfft(np.bincount(bins, weights * useful, _BINS)) * blur)
    return np.asarray(smooth / max(smooth.max(), 1e-9))
