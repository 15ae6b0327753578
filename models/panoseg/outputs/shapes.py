"""A mask's size, centre, extent and outline on the sphere, from its runs down the columns."""

import math

import cv2
import numpy as np

from panoseg.outputs.arrays import Floats, Integers
from panoseg.outputs.frame import Frame
from panoseg.outputs.runs import Runs

# A viewer joins two vertices along a great circle, and a flat image with a line. This close, the two agree.
_LONGEST_EDGE_DEGREES = 4
_OUTLINE_WIDTH = 2048


def solid_angle(runs: Runs, frame: Frame) -> float:
    top, bottom = np.radians(frame.pitch(runs.start)), np.radians(frame.pitch(runs.end))
    return float(np.sum(np.sin(top) - np.sin(bottom))) * math.radians(frame.pixel_angles[1])


def bounding_box(runs: Runs) -> tuple[int, int, int, int]:
    left, top = int(runs.line[0]), int(runs.start.min())
    return left, top, int(runs.line[-1]) + 1 - left, int(runs.end.max()) - top


def centre(runs: Runs, frame: Frame) -> tuple[float, float]:
    """The yaw and pitch of the mean direction."""
    top, bottom = np.radians(frame.pitch(runs.start)), np.radians(frame.pitch(runs.end))
    # The integrals of cos² and of sin·cos over each run's pitch.
    outward = (top - bottom) / 2 + (np.sin(2 * top) - np.sin(2 * bottom)) / 4
    upward = float(np.sum(np.sin(top) ** 2 - np.sin(bottom) ** 2)) / 2
    flat = complex(np.sum(outward * np.exp(1j * np.radians(frame.yaw(runs.line + 0.5)))))
    # Walls all round the camera cancel out, and their mean points at a pole: keep their own pitch instead.
    surrounds = math.hypot(abs(flat), upward) < np.sum(np.sin(top) - np.sin(bottom)) / 2
    pitch = math.atan2(upward, float(outward.sum()) if surrounds else abs(flat))
    yaw = round(math.degrees(math.atan2(flat.imag, flat.real)), 2)
    return 180.0 if yaw == -180 else yaw, round(math.degrees(pitch), 2)


def yaw_range(runs: Runs, frame: Frame) -> tuple[float, float]:
    """The left and right edges, which leave out the widest gap in the circle."""
    columns = np.unique(runs.line)
    gaps = np.diff(columns, prepend=columns[-1] - round(360 / frame.pixel_angles[1]))
    first = gaps.argmax()
    return degree_pair(frame.yaw(np.array([columns[first], columns[first - 1] + 1])))


def pitch_range(runs: Runs, frame: Frame) -> tuple[float, float]:
    return degree_pair(frame.pitch(np.array([runs.end.max(), runs.start.min()])))


def degree_pair(angles: Floats) -> tuple[float, float]:
    first, second = angles.round(2).tolist()
    return first, second


def outline(ids: Integers, wanted: int, runs: Runs, frame: Frame) -> list[list[tuple[float, float]]]:
    """Rings of (yaw, pitch) along the edges of the pixels that hold one id.

    As in GeoJSON, rings are cut at the seam, and one round a pole closes along the seam and the pole's edge.
    """
    left, top, width, height = bounding_box(runs)
    step = max(1, min(math.ceil(frame.size[1] / _OUTLINE_WIDTH), width // 64, height // 64))
    window = ids[top : top + height, left : left + width]
    rows, columns = (np.linspace(0, length - 1, length // step).round().astype(np.intp) for length in window.shape)
    mask = (window[rows][:, columns] == wanted).view(np.uint8)
    # Contours run through the centres of border pixels. At twice the size, they tell which side of the pixel it is.
    doubled = cv2.resize(mask, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        x, y = _simplified((np.asarray(contour, np.int32)[:, 0] + 1) // 2, (columns.size, rows.size)).T
        yaw, pitch = frame.yaw(left + x * (width / columns.size)), frame.pitch(top + y * (height / rows.size))
        rings.append(_subdivided(yaw, pitch))
    return rings


def _simplified(corners: Integers, box: tuple[int, int]) -> Floats:
    """A staircase [n, 2] as straight lines. What lies on the box's sides, as the seam may, stays exactly there."""
    corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    on_side = (corners == 0) | (corners == box)
    smooth = (np.roll(corners, 1, axis=0) + 2 * corners + np.roll(corners, -1, axis=0)) / 4
    points = np.where(on_side.any(axis=1, keepdims=True), corners, smooth).astype(np.float32)
    kept = np.isin(points @ [1, 1j], cv2.approxPolyDP(points, 0.7, closed=True)[:, 0] @ [1, 1j])
    kept |= (on_side & ~(np.roll(on_side, 1, axis=0) & np.roll(on_side, -1, axis=0))).any(axis=1)
    return np.asarray(points[kept] if kept.sum() > 3 else points, np.float64)


def _subdivided(yaw: Floats, pitch: Floats) -> list[tuple[float, float]]:
    closed = np.append(yaw, yaw[0]), np.append(pitch, pitch[0])
    pieces = np.ceil(np.abs(np.diff(closed)).max(axis=0) / _LONGEST_EDGE_DEGREES)
    knots = np.append(0, pieces.cumsum())
    return list(zip(*(np.interp(np.arange(knots[-1]), knots, part).round(2).tolist() for part in closed), strict=True))
