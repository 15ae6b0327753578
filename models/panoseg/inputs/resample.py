"""From an input's grid to the whole, level sphere at the model's size."""

import math

import cv2
import numpy as np
import torch
from PIL import Image

from panoseg.geometry.sphere import Mode, rotate
from panoseg.inputs.fill import fill_unseen
from panoseg.inputs.filters import resized
from panoseg.inputs.placement import WHOLE_SPHERE, Crop, Placement
from panoseg.inputs.source import Array, Size

_LANCZOS_REACH = 3
_HALVE_FROM = 2.5


def photo_on_sphere(pixels: Array, crop: Crop, size: Size) -> tuple[Array, Array | None]:
    """RGB or RGBA pixels to the camera's sphere [H, W, 3], and where that has a picture (None if everywhere)."""
    height, width = size
    left, top, right, bottom = crop
    rows, (y0, y1) = _span(top * height, bottom * height, pixels.shape[0])
    columns, (x0, x1) = _span(left * width, right * width, pixels.shape[1])
    if crop != WHOLE_SPHERE or pixels.shape[:2] != size:
        pixels = _lanczos(pixels, (x0, y0, x1, y1), (len(rows), len(columns)), wraps=right - left > 1 - 1e-9)
    if crop == WHOLE_SPHERE and pixels.shape[2] == 3:
        return pixels.copy(), None

    # Every pixel that the crop touches has a picture.
    sphere = np.zeros((height, width, 4), np.uint8)
    sphere[rows.start : rows.stop, np.array(columns) % width] = np.asarray(Image.fromarray(pixels).convert("RGBA"))
    rgb, seen = np.ascontiguousarray(sphere[..., :3]), sphere[..., 3] >= 128
    return (rgb, None) if seen.all() else (fill_unseen(rgb, seen), seen)


def nearest_on_sphere(values: Array, crop: Crop, size: Size, outside: int) -> Array:
    """Values [h, w, ...] at the centres of the sphere's pixels. Nothing is averaged, so holes and edges stay sharp."""
    left, top, right, bottom = crop
    down = ((np.arange(size[0]) + 0.5) / size[0] - top) / (bottom - top)
    across = ((np.arange(size[1]) + 0.5) / size[1] - left) % 1 / (right - left)
    rows, columns = (
        np.clip(fraction * count, 0, count - 1).astype(int)
        for fraction, count in zip((down, across), values.shape, strict=False)
    )
    sphere: Array = values[rows].take(columns, axis=1)
    sphere[(down < 0) | (down > 1)] = outside
    sphere[:, across > 1] = outside
    return sphere


def level(image: Array, placement: Placement, mode: Mode) -> Array:
    """Undo the camera's tilt on [H, W] or [H, W, C]."""
    if not placement.tilted:
        return image
    planes = torch.from_numpy(np.atleast_3d(image)).movedim(-1, 0)
    return rotate(planes, placement.rotation.T, mode).movedim(0, -1).contiguous().numpy().reshape(image.shape)


def _lanczos(pixels: Array, box: tuple[float, float, float, float], size: Size, wraps: bool) -> Array:
    """The part of the pixels from the box's left and top to its right and bottom, resized."""
    x0, y0, x1, y1 = box
    shrinking = (x1 - x0) / size[1], (y1 - y0) / size[0]
    # Room for the filter, and for the parts of the border's pixels that lie outside the picture.
    margin = 2 * math.ceil((_LANCZOS_REACH + 1) * max(1, *shrinking) / 2)
    padded = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    if wraps:
        width = pixels.shape[1]
        beyond = np.r_[-margin:0, width : width + margin]
        padded[:, margin + beyond] = padded[:, margin + beyond % width]
    image, scale = padded, 1
    # Lanczos costs ten times as much as halving. Transparent pixels need its weighting by alpha.
    if min(shrinking) >= _HALVE_FROM and pixels.shape[2] == 3:
        rows, columns = len(padded) // 2, padded.shape[1] // 2
        image, scale = resized(padded[: 2 * rows, : 2 * columns], (rows, columns)), 2
    box = ((margin + x0) / scale, (margin + y0) / scale, (margin + x1) / scale, (margin + y1) / scale)
    return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.LANCZOS, box))


def _span(start: float, stop: float, count: int) -> tuple[range, tuple[float, float]]:
    """The sphere's pixels from `start` to `stop`, and their outer edges in units of the `count` pixels put there."""
    touched = range(math.floor(start + 1e-6), math.ceil(stop - 1e-6))
    scale = count / (stop - start)
    return touched, ((touched.start - start) * scale, (touched.stop - start) * scale)
