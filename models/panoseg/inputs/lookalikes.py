"""Pictures that have a panorama's format and shape, and are something else."""

import numpy as np

from panoseg.inputs.floor import traces_a_floor
from panoseg.inputs.placement import WHOLE_SPHERE
from panoseg.inputs.resample import nearest_on_sphere
from panoseg.inputs.source import Array

# As a 16-bit picture, a room measured in millimetres is nearly black: this level is 12 m.
_DARK_DEPTH = 48
_BLACK = 24


def is_depth_map(rgb: Array, sixteen_bit: bool) -> bool:
    """Grey photos and depth maps come in the same formats, so only the picture can tell them apart."""
    grey = rgb[..., 0]
    if (grey != rgb[..., 1]).any() or (grey != rgb[..., 2]).any():
        return False
    distances = np.where(grey == 255, 0, grey)
    if sixteen_bit and np.quantile(distances, 0.95) < _DARK_DEPTH and np.mean(grey == 255) < 0.95:
        return True
    return traces_a_floor(distances)


def is_fisheye_pair(pixels: Array) -> bool:
    """Two lit circles side by side on black, as a 360° camera saves a shot that it has not stitched."""
    rows = 64
    black = nearest_on_sphere(pixels, WHOLE_SPHERE, (rows, 2 * rows), outside=0)[..., :3].max(axis=-1) < _BLACK
    offsets = np.linspace(-1, 1, rows)
    radius = np.tile(np.hypot(offsets[:, None], offsets), 2)
    # A scanner's black poles, or a dark room, would also blacken the tops and bottoms of the circles.
    caps = (radius < 0.92) & (np.abs(offsets[:, None]) > 0.65)
    return bool(black[radius > 1.06].mean() > 0.95 and black[caps].mean() < 0.3)
