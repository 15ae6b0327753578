"""The photo's gradient in a narrow band across a boundary."""

import cv2
import numpy as np

from panoseg.outputs.arrays import Bytes, Floats, Points
from panoseg.outputs.frame import Frame

STEP = 1 / 3
OFFSETS = STEP * np.arange(-7, 8, dtype=np.float32)
"""Where the band is sampled, in the model's pixels to the left of its middle."""
_SAMPLED = STEP * np.arange(-8, 9, dtype=np.float32)
# OpenCV's remap takes fewer than 32,767 rows.
_MOST_ROWS = 1 << 14


def gradients(photo: Bytes, frame: Frame, points: Points, normals: Points) -> Floats:
    """[points, offsets, 3]: the change of each colour along the normals, in grey levels over two steps."""
    x_scale, y_scale = photo.shape[1] / frame.size[1], photo.shape[0] / frame.size[0]
    x, y = (
        (scale * part(points) - 0.5).astype(np.float32)[:, None]
        + (scale * part(normals)).astype(np.float32)[:, None] * _SAMPLED
        for scale, part in ((x_scale, np.real), (y_scale, np.imag))
    )
    colours = np.empty((len(points), len(_SAMPLED), photo.shape[2]), np.float32)
    for top in range(0, len(points), _MOST_ROWS):
        rows = np.s_[top : top + _MOST_ROWS]
        colours[rows] = cv2.remap(photo, x[rows], y[rows], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return colours[:, 2:, :3] - colours[:, :-2, :3]


def strength(gradient: Floats) -> Floats:
    """The length of colour gradients [..., 3]."""
    squares = np.square(gradient)
    return np.asarray(np.sqrt(squares[..., 0] + squares[..., 1] + squares[..., 2]))
