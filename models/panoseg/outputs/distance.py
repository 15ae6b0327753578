"""The angle from each pixel to a mask, measured on the sphere, so across the seam and over the poles."""

import math

import cv2
import numpy as np

from panoseg.outputs.arrays import Bools, Floats
from panoseg.outputs.frame import Frame

# The cost grows with the rows that the limit spans, so a wide limit is measured on a coarser grid.
_MOST_ROWS = 32


def degrees_to(mask: Bools, frame: Frame, limit: float) -> Floats:
    """The degrees from each pixel to the edge of `mask`: negative on the mask, and exact only up to `limit`."""
    shrink = max(1, limit / frame.pixel_angles[0] / _MOST_ROWS)
    coarse = Frame(frame.placement, (math.ceil(frame.size[0] / shrink), math.ceil(frame.size[1] / shrink)))
    touched = cv2.resize(mask.astype(np.float32), coarse.size[::-1], interpolation=cv2.INTER_AREA) > 0
    row_degrees, height = coarse.pixel_angles[0], coarse.size[0]

    # The haversine formula separates: find the nearest pixel within each row, and then the best of the rows.
    radius = np.cos(np.radians(coarse.pitch(np.arange(height)[:, None] + 0.5)), dtype=np.float32)
    along = np.where(touched.any(axis=1, keepdims=True), radius * _haversine(_along_rows(touched, coarse)), np.inf)
    nearest = np.ones(coarse.size, np.float32)
    reach = min(math.ceil(limit / row_degrees) + 2, height - 1)
    for step in range(-reach, reach + 1):
        rows, others = np.s_[max(0, -step) : height - max(0, step)], np.s_[max(0, step) : height - max(0, -step)]
        np.minimum(nearest[rows], radius[rows] * along[others] + _haversine(step * row_degrees), out=nearest[rows])

    degrees = np.minimum(np.degrees(2 * np.arcsin(np.sqrt(nearest))), (reach + 3) * row_degrees + limit)
    return np.asarray(cv2.resize(degrees - row_degrees / 2, frame.size[::-1]), np.float32)


def _along_rows(mask: Bools, frame: Frame) -> Floats:
    """The degrees of yaw to the nearest pixel of the mask in the same row."""
    yaw = frame.yaw(np.arange(frame.size[1])).astype(np.float32)
    left = np.maximum.accumulate(np.where(mask, yaw, -np.inf), axis=1)
    right = np.minimum.accumulate(np.where(mask, yaw, np.inf)[:, ::-1], axis=1)[:, ::-1]
    left, right = np.maximum(left, left[:, -1:] - 360), np.minimum(right, right[:, :1] + 360)
    nearest: Floats = np.minimum(yaw - left, right - yaw).clip(max=180)
    return nearest


def _haversine(degrees: Floats | float) -> Floats:
    return np.square(np.sin(np.radians(degrees, dtype=np.float32) / 2))
