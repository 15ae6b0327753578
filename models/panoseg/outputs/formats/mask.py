"""The `mask` format: the chosen classes in white on black."""

import math

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from panoseg.options import RenderOptions
from panoseg.outputs.arrays import Bools, Bytes
from panoseg.outputs.distance import degrees_to
from panoseg.outputs.formats.pictures import png
from panoseg.outputs.frame import Frame
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import class_ids, people_among

SOFTWARE = "panoseg mask"
"""The value of the PNG's `Software` text, by which the trainer tells a mask from a picture of labels."""
_GROWING_WIDTH = 2048
_SOFT_DEGREES = 0.25
# A grown mask is meant to cover, so it also takes in what may be a person: legs are often given to the chair.
_LEAST_FOR_A_PERSON = 0.15


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    chosen, layout = class_ids(options.classes or (), result.classes), result.layout(options.max_width)
    mask = layout.mask(chosen).view(np.uint8)
    mask *= 255
    if options.grow:
        small = result.layout(min(layout.frame.size[1], _GROWING_WIDTH))
        likely = result.probability(people_among(chosen, result.classes)) >= _LEAST_FOR_A_PERSON
        mask |= _grown(small.mask(chosen) | small.frame.look_up(likely), small.frame, options.grow, layout.frame)
    if options.soft:
        mask = _feathered(mask, layout.frame)
    if options.invert:
        np.invert(mask, out=mask)
    text = PngInfo()
    text.add_text("Software", SOFTWARE)
    return png(Image.fromarray(mask), text)


def _grown(mask: Bools, small: Frame, degrees: float, frame: Frame) -> Bytes:
    """The distance is enlarged, and not the grown mask, so that the outline has no steps."""
    spare = degrees - degrees_to(mask, small, degrees)
    ramp = np.clip(128 + 32 * spare / small.pixel_angles[0], 0, 255).astype(np.uint8)
    enlarged = cv2.resize(ramp, frame.size[::-1])
    return np.asarray(cv2.threshold(enlarged, 127, 255, cv2.THRESH_BINARY, dst=enlarged)[1], np.uint8)


def _feathered(mask: Bytes, frame: Frame) -> Bytes:
    reach = math.ceil(_SOFT_DEGREES / frame.pixel_angles[0])
    padded = np.pad(mask, [(0, 0), (reach, reach)], "wrap" if frame.wraps else "edge")
    return np.asarray(cv2.blur(padded, (2 * reach + 1, 2 * reach + 1)), np.uint8)[:, reach:-reach]
