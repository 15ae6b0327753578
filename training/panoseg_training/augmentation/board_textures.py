"""The fronts of boards and pictures, drawn at random as RGB [HEIGHT, width, 3] in 0..255."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
Rng = np.random.Generator

HEIGHT = 128


class Texture(NamedTuple):
    pixels: Pixels
    label: str


def whiteboard(width: int, rng: Rng) -> Texture:
    """Blank ones pass for projection screens, which are boards too."""
    face = _plain(width, rng.uniform(215, 255) + rng.normal(0, 3, 3), rng)
    for _ in range(rng.choice([0, 0, 2, 6, 12])):
        _scribble(face, [(40, 40, 50), (40, 60, 160), (170, 50, 50), (40, 120, 70)][rng.integers(4)], rng)
    _pin_papers(face, int(rng.choice([0, 0, 0, 3])), rng)
    return Texture(_framed(face, np.full(3, rng.choice([40, 130, 160, 190])), rng.integers(1, 5)), "board")


def chalkboard(width: int, rng: Rng) -> Texture:
    face = _plain(width, np.array([(45, 85, 65), (50, 58, 55)][rng.integers(2)]) * rng.uniform(0.7, 1.3), rng)
    for _ in range(rng.integers(1, 12)):
        _scribble(face, (200, 205, 200), rng)
    return Texture(_framed(face, [(150, 110, 65), (170, 170, 170)][rng.integers(2)], rng.integers(2, 6)), "board")


def pinboard(width: int, rng: Rng) -> Texture:
    cork = np.array([175, 130, 85]) * rng.uniform(0.7, 1.15) + rng.normal(0, 5, 3)
    face = _plain(width, cork if rng.random() < 0.75 else rng.uniform(40, 150, 3), rng)
    face += rng.normal(0, 7, (*face.shape[:2], 1)).astype(np.float32)
    for _ in range(rng.choice([0, 0, 3, 9])):  # Tools and keys.
        start = rng.uniform(0.1, 0.8, 2) * (width, HEIGHT)
        end = start + rng.uniform((-6, 10), (6, 45))
        cv2.line(face, point(start), point(end), (rng.uniform(20, 130) + rng.uniform(0, 50, 3)).tolist(), 3)
    _pin_papers(face, int(rng.choice([0, 2, 6, 14])), rng)
    frame = np.array([cork, (140, 100, 60), (180, 180, 180)])[rng.integers(3)]
    return Texture(_framed(face, frame, rng.integers(1, 5)), "board")


def picture(photo: NDArray[np.uint8], width: int, rng: Rng) -> Texture:
    """A part of the photo itself in a frame, or a television that is off."""
    if rng.random() < 0.3:
        return Texture(_framed(_plain(width, np.full(3, rng.uniform(12, 45)), rng), (12, 12, 14), 3), "screen")
    height = len(photo)
    top, left = rng.integers((height // 4, 0), (height // 2, 3 * height // 2))
    part = photo[top : top + height // 4, left : left + height // 3][..., rng.permutation(3)]
    face = cv2.resize(part, (width, HEIGHT)).astype(np.float32)
    face = _framed(face, (235, 232, 225), rng.choice([1, 14, 22]))
    return Texture(
        _framed(face, [(25, 25, 25), (110, 75, 40), (190, 160, 90)][rng.integers(3)], rng.integers(2, 9)), "picture"
    )


def point(place: NDArray[np.floating]) -> tuple[int, int]:
    return round(place[0]), round(place[1])


def _plain(width: int, colour: NDArray[np.floating], rng: Rng) -> Pixels:
    sheen = cv2.resize(rng.normal(1, 0.03, (3, 4)), (width, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return np.asarray(sheen[..., None] * colour, np.float32)


def _scribble(face: Pixels, ink: tuple[int, int, int], rng: Rng) -> None:
    start = rng.uniform((0.03, 0.1), (0.65, 0.9)) * (face.shape[1], face.shape[0])
    if rng.random() < 0.7:  # A line of writing.
        count = rng.integers(10, 45)
        stroke = rng.normal(0, (1, 1.8), (count, 2)) + np.arange(count)[:, None] * (1.4, 0)
    else:
        stroke = rng.normal((5, 0), 11, (5, 2)).cumsum(0)
    cv2.polylines(face, [(start + stroke).astype(np.int32)], False, ink)


def _pin_papers(face: Pixels, count: int, rng: Rng) -> None:
    for _ in range(count):
        size = rng.uniform(14, 30) * np.array([1, 1.35])
        corner = rng.uniform(4, np.array([face.shape[1], face.shape[0]]) - size - 4)
        paper = np.full(3, rng.uniform(215, 250)) if rng.random() < 0.7 else rng.uniform(120, 250, 3)
        cv2.rectangle(face, point(corner), point(corner + size), paper.tolist(), -1)
        for down in np.arange(0.15, rng.uniform(0.3, 0.9), 0.12):
            left, right = (point(corner + size * (across, down)) for across in (0.12, rng.uniform(0.5, 0.9)))
            cv2.line(face, left, right, (0.6 * paper).tolist())


def _framed(face: Pixels, colour: NDArray[np.generic] | tuple[int, ...], width: int | np.integer) -> Pixels:
    face[:width] = face[-width:] = face[:, :width] = face[:, -width:] = colour
    return face
