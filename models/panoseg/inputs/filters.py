"""Small image operations that the checks share. OpenCV does them without holding the interpreter's lock."""

import math

import cv2
import numpy as np

from panoseg.inputs.source import Array, Size

# What the checks look at, whatever the size of the upload and of the model.
CHECK_SIZE = (256, 512)


def blur(image: Array, sigma: float) -> Array:
    """A Gaussian blur that wraps at the seam."""
    reach = math.ceil(2.5 * sigma)
    wrapped = cv2.copyMakeBorder(image, 0, 0, reach, reach, cv2.BORDER_WRAP)
    return cv2.GaussianBlur(wrapped, (2 * reach + 1, 2 * reach + 1), sigma)[:, reach:-reach]


def resized(image: Array, size: Size) -> Array:
    """The image at another size, with each pixel the mean of those that it covers."""
    # Halving is ten times as quick as any other ratio. It needs even sides.
    while len(image) >= 4 * size[0] and image.shape[1] >= 4 * size[1] and not (len(image) | image.shape[1]) & 1:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


def eroded(mask: Array, reach: int) -> Array:
    """The pixels of a mask that are more than `reach` pixels from any outside it."""
    return cv2.erode(mask.view(np.uint8), np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)) > 0
