"""From an input's grid to the whole, level sphere at the model's size."""

import math

import numpy as np
import torch
from PIL import Image

from panoseg.geometry.sphere import Mode, rotate
from panoseg.inputs.fill import fill_unseen
from panoseg.inputs.placement import WHOLE_SPHERE, Crop, Placement
from panoseg.inputs.source import Array, Size

_LANCZOS_REACH = 3


def photo_on_sphere(pixels: Array, placement: Placement, size: Size) -> tuple[Array, Array | None]:
    """RGB or RGBA pixels to RGB [H, W, 3], and where that has a picture (None if everywhere)."""
    sphere = _lanczos_on_sphere(pixels, placement.crop, size)
    rgb = np.ascontiguousarray(sphere[..., :3])
    seen = sphere[..., 3] >= 128
    if seen.all():
        return level(rgb, placement, "bilinear"), None
    # Levelling errs towards seen, so that every pixel of the input finds a label when it is turned back.
    levelled_seen = level(seen.astype(np.float32), placement, "bilinear") > 0
    return level(fill_unseen(rgb, seen), placement, "bilinear"), levelled_seen


def nearest_on_sphere(values: Array, crop: Crop, size: Size, outside: int) -> Array:
    """Values [h, w, ...] at the centres of the sphere's pixels. Nothing is averaged, so holes and edges stay sharp."""
    left, top, right, bottom = crop
    down = ((np.arange(size[0]) + 0.5) / size[0] - top) / (bottom - top)
    across = ((np.arange(size[1]) + 0.5) / size[1] - left) % 1 / (right - left)
    rows, columns = (
        np.clip(fraction * count, 0, count - 1).astype(int)
        for fraction, count in zip((down, across), values.shape, strict=False)
    )
    sphere: Array = values[rows[:, None], columns]
    sphere[(down < 0) | (down > 1)] = outside
    sphere[:, across > 1] = outside
    return sphere


def level(image: Array, placement: Placement, mode: Mode) -> Array:
    """Undo the camera's tilt on [H, W] or [H, W, C]."""
    if not placement.tilted:
        return image
    planes = torch.from_numpy(np.atleast_3d(image)).movedim(-1, 0)
    return rotate(planes, placement.rotation.T, mode).movedim(0, -1).contiguous().numpy().reshape(image.shape)


def _lanczos_on_sphere(pixels: Array, crop: Crop, size: Size) -> Array:
    """RGBA [H, W, 4], in which every pixel that the crop touches has a picture."""
    height, width = size
    left, top, right, bottom = crop
    wraps = right - left > 1 - 1e-9
    rows, (y0, y1) = _span(top * height, bottom * height, pixels.shape[0])
    columns, (x0, x1) = _span(left * width, right * width, pixels.shape[1])

    if crop != WHOLE_SPHERE or pixels.shape[:2] != size:
        # Room for the filter, and for the parts of the border's pixels that lie outside the crop.
        margin = math.ceil((_LANCZOS_REACH + 1) * max(1, (x1 - x0) / len(columns), (y1 - y0) / len(rows)))
        padded = np.pad(pixels, ((margin, margin), (0, 0), (0, 0)), "edge")
        padded = np.pad(padded, ((0, 0), (margin, margin), (0, 0)), "wrap" if wraps else "edge")
        box = (margin + x0, margin + y0, margin + x1, margin + y1)
        pixels = np.asarray(Image.fromarray(padded).resize((len(columns), len(rows)), Image.Resampling.LANCZOS, box))

    sphere = np.zeros((height, width, 4), np.uint8)
    sphere[rows.start : rows.stop, np.array(columns) % width] = np.asarray(Image.fromarray(pixels).convert("RGBA"))
    return sphere


def _span(start: float, stop: float, count: int) -> tuple[range, tuple[float, float]]:
    """The sphere's pixels from `start` to `stop`, and their outer edges in units of the `count` pixels put there."""
    touched = range(math.floor(start + 1e-6), math.ceil(stop - 1e-6))
    scale = count / (stop - start)
    return touched, ((touched.start - start) * scale, (touched.stop - start) * scale)
