"""From the guess and the lines to a pose, or to leaving the photo alone."""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from panoseg.geometry.sphere import rotate, rotation, solid_angles
from panoseg.inputs.filters import CHECK_SIZE, resized
from panoseg.inputs.levelling.guess import SIZE, PatchFeatures, UpVotes
from panoseg.inputs.levelling.lines import Edges, find_edges, fit_up
from panoseg.inputs.placement import WHOLE_SPHERE
from panoseg.inputs.resample import nearest_on_sphere
from panoseg.inputs.source import Array

_WEIGHTS = Path(__file__).parents[2] / "bundled" / "up.safetensors"
_UP = np.array([0.0, 0.0, 1.0])
_LEAST_SEEN = 0.6
# A guess's length says how sure it is. Most rooms pass the second at one look.
_LIKELY, _SURE = 0.3, 0.7
# Tripods lean this much. The labels do not suffer from it, and resampling would only blur the photo.
LEVEL_DEGREES = 4
# The guess is usually within the first of these, and nearly always within the second.
_NEAR_DEGREES, _SEARCH_DEGREES = 12, 30
# Rooms have more straight edges than this, and more of them follow their axes. Trees and grass have not.
_LEAST_EDGES, _LEAST_SUPPORT, _LEAST_UPRIGHT = 350, 0.27, 0.04


class UpFinder:
    """A `PoseFinder` for `read_panorama`. It runs on the CPU, and any number of threads may call it."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        self._features, self._votes = PatchFeatures(), UpVotes().eval().requires_grad_(False)
        self._votes.load_state_dict(weights)

    def __call__(self, rgb: Array, seen: Array | None) -> tuple[float, float] | None:
        """The pitch and roll of the camera that took a sphere [H, W, 3]; None if it was level, or may have been."""
        if seen is not None:
            seen = nearest_on_sphere(seen, WHOLE_SPHERE, CHECK_SIZE, outside=0)
            if (seen * solid_angles(CHECK_SIZE).numpy()).sum() < _LEAST_SEEN * 4 * math.pi:
                return None
        if len(rgb) < SIZE[0]:
            return None
        rgb = resized(rgb, CHECK_SIZE) if len(rgb) >= CHECK_SIZE[0] else cv2.resize(rgb, CHECK_SIZE[::-1])
        guess = self._guess(rgb)
        if guess is None:
            return None
        up = _from_lines(find_edges(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), seen), guess)
        if up is not None:
            return _pose(up) if _angle(up, _UP) > LEVEL_DEGREES else None
        return _pose(guess) if _angle(guess, _UP) > _SEARCH_DEGREES else None

    def _guess(self, rgb: Array) -> Array | None:
        """A unit vector. A level photo takes one look, one on its side two, and any other six or seven."""
        guess, is_pattern = self._look(rgb, _UP)
        if is_pattern:
            return None
        looks_level = np.linalg.norm(guess) >= _LIKELY and _angle(guess, _UP) < _SEARCH_DEGREES
        if np.linalg.norm(guess) < _SURE or (looks_level and _angle(guess, _UP) > _NEAR_DEGREES):
            mean = np.mean([guess, *(self._look(rgb, up)[0] for up in (*np.eye(3)[:2], *-np.eye(3)))], axis=0)
            # On its side, a corridor's brick wall can pass for a floor. So the other looks must be sure to overrule a
            # level one. The lines may still find a tilt.
            if looks_level and np.linalg.norm(mean) < _SURE:
                return _UP
            if np.linalg.norm(guess := mean) < _LIKELY:
                return None
        if _angle(guess, _UP) > _NEAR_DEGREES:  # The guess is at its best on a picture that is nearly level.
            guess = guess + 2 * self._look(rgb, guess)[0]
        unit: Array = guess / np.linalg.norm(guess)
        return unit

    def _look(self, rgb: Array, up: Array) -> tuple[Array, bool]:
        """From the picture turned to have this direction at its top: the guess, and whether it is a test pattern."""
        pose = rotation(0, *_pose(up))
        if _angle(up, _UP):
            rgb = rotate(torch.from_numpy(rgb).movedim(-1, 0), pose.T).movedim(0, -1).contiguous().numpy()
        guess = self._votes(self._features(torch.from_numpy(resized(rgb, SIZE))[None]))
        return (guess.up[0] @ pose).numpy(), bool(guess.pattern > 0)


@cache
def bundled_finder() -> UpFinder:
    """The finder that every model shares. The first call loads it, and downloads DINOv2-small if need be."""
    return UpFinder(load_file(_WEIGHTS))


def _from_lines(edges: Edges, guess: Array) -> Array | None:
    """Up as the lines give it; None if they are too few, or do not agree."""
    if edges.weights.sum() < _LEAST_EDGES:
        return None
    fits = [fit_up(edges, guess, _SEARCH_DEGREES)]
    # Most photos are level, so that is tried even where the guess is rather far from it.
    if _angle(guess, _UP) < 45 and _angle(fits[0].up, _UP) > LEVEL_DEGREES:
        fits.append(fit_up(edges, _UP, LEVEL_DEGREES))
    best = max(fits, key=lambda fit: fit.support)
    confirmed = best.upright >= _LEAST_UPRIGHT or _angle(best.up, guess) < _NEAR_DEGREES
    return best.up if best.support >= _LEAST_SUPPORT and confirmed else None


def _angle(first: Array, second: Array) -> float:
    return math.degrees(math.atan2(np.linalg.norm(np.cross(first, second)), first @ second))


def _pose(up: Array) -> tuple[float, float]:
    """The pitch and roll of a camera in whose axes up is this vector."""
    x, y, z = up
    return round(math.degrees(math.atan2(y, math.hypot(x, z))), 2), round(math.degrees(math.atan2(-x, z)), 2)
