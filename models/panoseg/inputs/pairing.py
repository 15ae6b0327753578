"""Whether a depth map belongs to its photo.

Where depth jumps or folds, the photo nearly always has an edge. So the two correlate far better as they lie than with
the depth turned to any other heading, and those other headings show how much agreement comes by chance.
"""

from typing import NamedTuple

import cv2
import numpy as np

from panoseg.inputs.filters import blur, eroded, resized
from panoseg.inputs.source import Array

# Scores are in standard deviations of the correlation over all headings. Right pairs reach 10 to 30.
_MATCH = 3.5
_CLEAR_MATCH = 8.0
# A scanner's camera and its range finder may be this many degrees apart.
_SLACK_DEGREES = 1.5
# The bend of log distance, per square pixel, at a fold of about 45°.
_FOLD = 0.004
_FAINT_EDGE_LEVELS = 2.0
# Finding no match says something only about pictures that are this fine, full and rich in lines.
_TELLING_ROWS = 128
_TELLING_COVER = 0.4
_TELLING_LINES = 0.04
# The strongest bends grow this much when smoothing is cut to a third: 2.8 at a sharp fold, and 1 in a blur.
_TELLING_SHARPNESS = 2.2


class _Lines(NamedTuple):
    strength: Array
    """[H, W], from 0 to 1."""
    known: Array


def mismatch(grey: Array, seen: Array, distances: Array) -> str | None:
    """What is wrong with the depth, if the evidence is clear. All three are [H, 2H], on the camera's sphere."""
    if len(grey) < _TELLING_ROWS // 2:
        return None
    edges, creases = _edges(grey, seen), _creases(distances)
    scores = _scores(edges, creases)
    in_place = _in_place(scores)
    if scores.max() > max(_CLEAR_MATCH, 1.5 * in_place):
        return f"it fits the photo only once it is {_best_move(scores)}"
    if in_place > _MATCH or not _is_telling(edges, creases, distances):
        return None
    # Depth that was enlarged, or taken a little above the lens, matches only on a coarser grid.
    for size in ((len(grey) // step, grey.shape[1] // step) for step in (2, 4)):
        weight = resized((distances > 0).astype(np.float32), size)
        coarse = _creases(resized(distances, size) / np.maximum(weight, 1e-6))
        if _in_place(_scores(_edges(resized(grey, size), resized(seen.view(np.uint8), size) > 0), coarse)) > _MATCH:
            return None
    return "its edges do not follow the photo's, so it seems to be of another room or from another viewpoint"


def _scores(edges: _Lines, creases: _Lines) -> Array:
    """[4, W]: for each turn to the right of the depth as it is, mirrored, flipped top to bottom, and both."""
    photo, depth = (np.fft.rfft(_off_the_poles(_detail(lines))) for lines in (edges, creases))
    correlation = np.fft.irfft([(photo * each).sum(0) for rows in (depth, depth[::-1]) for each in (rows.conj(), rows)])
    correlation[1::2] = np.roll(correlation[1::2], 1, axis=1)  # Mirroring takes column x to -1 - x, and not to -x.
    # Where few lines ever cross, most headings score 0, and a chance crossing must not stand out.
    deviation = np.maximum(1.4826 * np.median(np.abs(correlation), axis=1), 0.5 * correlation.std(axis=1))
    scores: Array = correlation / (deviation[:, None] + 1e-2)
    return scores


def _in_place(scores: Array) -> float:
    slack = max(1, round(_SLACK_DEGREES / 360 * scores.shape[1]))
    return float(np.roll(scores[0], slack)[: 2 * slack + 1].max())


def _best_move(scores: Array) -> str:
    flips, shift = divmod(int(scores.argmax()), scores.shape[1])
    degrees = (360 * shift / scores.shape[1] + 180) % 360 - 180
    steps = {
        "mirrored": flips & 1,
        "flipped top to bottom": flips & 2,
        f"turned {abs(degrees):.0f}° to the {'right' if degrees > 0 else 'left'}": abs(degrees) > _SLACK_DEGREES,
    }
    return " and ".join(step for step, needed in steps.items() if needed)


def _is_telling(edges: _Lines, creases: _Lines, distances: Array) -> bool:
    """Whether these pictures would have had to match, were they a pair."""
    both = _off_the_poles(edges.known & creases.known)
    if len(distances) < _TELLING_ROWS or both.mean() < _TELLING_COVER:
        return False
    if min(np.mean(_off_the_poles(lines.strength)[both] > 0.5) for lines in (edges, creases)) < _TELLING_LINES:
        return False
    logs, _ = _log_distances(distances)
    fine, coarse = (np.quantile(_off_the_poles(_bend(logs, sigma))[both], 0.99) for sigma in (0.8, 2.5))
    return bool(fine > _TELLING_SHARPNESS * coarse)


def _creases(distances: Array) -> _Lines:
    """Where the surface jumps or folds by more than its noise does."""
    logs, known = _log_distances(distances)
    bend = _bend(logs, 0.8)
    sample = bend[::3, ::3][known[::3, ::3]]
    least = max(_FOLD, 3 * float(np.median(sample))) if sample.size else _FOLD
    return _Lines(bend**2 / (bend**2 + least**2), known)


def _log_distances(distances: Array) -> tuple[Array, Array]:
    """With pinholes filled and speckles taken out, and where they are clear of larger holes."""
    valid = distances > 0
    logs = cv2.log(np.where(valid, distances, 1))
    weight = blur(valid.astype(np.float32), 1)
    filled = np.where(valid, logs, blur(logs, 1) / np.maximum(weight, 1e-6))
    return cv2.medianBlur(filled, 3), eroded(weight > 0.1, 3)


def _bend(logs: Array, sigma: float) -> Array:
    smooth = blur(logs, sigma)
    across, down = (cv2.Sobel(smooth, -1, x, 2 - x, ksize=1, borderType=cv2.BORDER_REPLICATE) for x in (2, 0))
    bend: Array = np.abs(across) + np.abs(down)
    return bend


def _edges(grey: Array, seen: Array) -> _Lines:
    """Edges are weighed against their surroundings, so that a faint corner counts as much as a bold rug."""
    smooth = blur(grey.astype(np.float32), 0.7)
    strength = cv2.magnitude(*(cv2.Sobel(smooth, -1, x, 1 - x, ksize=1) for x in (1, 0)))
    return _Lines(strength / (strength + cv2.blur(strength, (15, 15)) + _FAINT_EDGE_LEVELS), eroded(seen, 2))


def _detail(lines: _Lines) -> Array:
    """Less the local mean and each row's mean, which would match at any heading; 0 where nothing is known."""
    weight = lines.known.astype(np.float32)
    mean = cv2.blur(lines.strength * weight, (9, 9)) / np.maximum(cv2.blur(weight, (9, 9)), 1e-6)
    detail: Array = (lines.strength - mean) * weight
    detail -= weight * (detail.sum(1, keepdims=True) / np.maximum(weight.sum(1, keepdims=True), 1))
    return detail


def _off_the_poles(image: Array) -> Array:
    """The poles are stretched, and are where scanners and tripods leave their marks."""
    margin = len(image) // 8
    return image[margin:-margin]
