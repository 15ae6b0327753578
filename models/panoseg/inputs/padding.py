"""The black or white band with which a scanner or a stitcher fills a pole that it did not see.

A dark ceiling or a blown-out lamp can have the same colour. What tells padding is its border: sharp, and at one pitch
all the way round.
"""

import numpy as np

from panoseg.inputs.source import Array

_NOISE_LEVELS = 10
_STEP_LEVELS = 20
# A glow or a shadow is still fading this far from where it starts.
_FADE_DEGREES = 8
_STRAIGHT_DEGREES = 0.5
_WIDEST_DEGREES = 75
# A stitcher leaves a scalloped border round its black cap. No ceiling's own border is so near the pole.
_SCALLOP_DEGREES = 3
_WIDEST_SCALLOPED_DEGREES = 40


def padding(rgb: Array) -> Array | None:
    """Which pixels of a whole sphere [H, W, 3] are padding; None if none are."""
    top, bottom = _padded_rows(rgb), _padded_rows(rgb[::-1])
    if not top.any() and not bottom.any():
        return None
    rows = np.arange(len(rgb))[:, None]
    padded: Array = (rows < top) | (rows[::-1] < bottom)
    return padded


def _padded_rows(rgb: Array) -> Array:
    """For each column, how many rows from the top are padding."""
    height, width = rgb.shape[:2]
    none = np.zeros(width, int)
    black = rgb[0].mean() < 128
    if np.mean((rgb[0] if black else ~rgb[0]) <= _NOISE_LEVELS) < 0.98:
        return none
    half = rgb[: height // 2] if black else ~rgb[: height // 2]
    red, green, blue = np.unstack(half, axis=-1)
    off = np.maximum(np.maximum(red, green), blue)
    pictured = off > _NOISE_LEVELS
    pictured[-1:] = True
    runs = pictured.argmax(axis=0) if len(off) else none

    # Where the picture has the padding's colour the run is too long, so only the shorter runs are trusted.
    shortest, usual = np.quantile(runs, [0.05, 0.5], method="nearest")
    row_degrees = 180 / height
    scalloped = black and usual * row_degrees <= _WIDEST_SCALLOPED_DEGREES
    smear = height // 256  # JPEG and resizing spread a sharp border over so many rows.
    slack = max(1, round((_SCALLOP_DEGREES if scalloped else _STRAIGHT_DEGREES) / row_degrees))
    if not shortest or usual * row_degrees > _WIDEST_DEGREES or usual - shortest > min(slack + smear, 0.3 * usual):
        return none
    runs = np.minimum(runs, usual + min(slack, 2 * (usual - shortest)))
    beyond, further = (
        np.median(off[np.minimum(runs + rows, len(off) - 1), np.arange(width)])
        for rows in (1 + smear, 1 + smear + round(_FADE_DEGREES / row_degrees))
    )
    return runs if beyond >= max(_STEP_LEVELS, 0.5 * further) else none
