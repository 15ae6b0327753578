"""The direction in which a room's main walls run, from the photo's straight lines and the labels' borders."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoseg.outputs.arrays import Bytes, Floats
from panoseg.room.view import PITCH, SPARSE, YAWS, Role

_BINS = 360
_QUARTER = math.pi / 2


def find_heading(grey: Bytes, probabilities: Floats) -> float:
    """The yaw of one wall's normal in radians, up to a quarter turn.

    The photo's lines are precise, but may be those of tiles laid diagonally. The labels' borders are vague, but are
    certainly those of the walls. So the labels choose among the directions that the photo offers.
    """
    lines = _votes(_structure(grey, spacing=1)[SPARSE], faint=2)
    slabs = cv2.GaussianBlur(probabilities[Role.FLOOR] + probabilities[Role.CEILING], (3, 9), 0)
    borders = _votes(_structure(slabs, spacing=4), faint=0.04)
    score = _smoothed(lines, 1) + _smoothed(borders, 3)
    return float((score.argmax() + 0.5) * _QUARTER / _BINS)


def _structure(image: NDArray[Any], spacing: int) -> Floats:
    """The structure tensor's xx, xy and yy [3, H, W], for an image whose columns are `spacing` rows apart."""
    across = cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / (8 * spacing))
    down = cv2.Sobel(image, cv2.CV_32F, 0, 1, scale=1 / 8)
    window = max(3, 7 // spacing), 7
    return np.array([cv2.blur(a * b, window) for a, b in ((across, across), (across, down), (down, down))], np.float32)


def _votes(structure: Floats, faint: float) -> Floats:
    """A histogram of the directions that the edges would have if they were horizontal. A `faint` one counts half."""
    xx, xy, yy = structure
    energy, contrast = xx + yy, np.sqrt((xx - yy) ** 2 + 4 * xy**2)
    useful = (np.abs(PITCH) > math.radians(8)) & (np.abs(PITCH) < math.radians(70))
    useful[1::2] = False
    # Upright edges are left out: they say nothing about the heading.
    chosen = useful[:, None] & (contrast > 0.85 * energy) & (energy > faint**2 / 4) & (yy > 0.1 * energy)
    rows, columns = np.nonzero(chosen)
    gradient = np.arctan2(2 * xy[chosen], xx[chosen] - yy[chosen]) / 2
    east, north = np.sin(gradient) * np.cos(PITCH[rows]), np.cos(gradient)
    direction = YAWS[columns] + np.arctan2(east, -north / np.sin(PITCH[rows]))
    weights = energy[chosen] / (energy[chosen] + faint**2)
    return np.bincount(np.floor(direction / _QUARTER * _BINS).astype(np.intp) % _BINS, weights, _BINS).astype(float)


def _smoothed(votes: Floats, degrees: float) -> Floats:
    """Blurred round the circle, and scaled so that the highest bin is 1."""
    blur = np.exp(-2 * (math.pi * np.fft.rfftfreq(_BINS, 90 / _BINS) * degrees) ** 2)
    smooth = np.fft.irfft(np.fft.rfft(votes) * blur)
    scaled: Floats = smooth / max(smooth.max(), 1e-9)
    return scaled
