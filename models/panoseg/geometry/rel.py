"""Depth as a three-channel image for a network: REL, and the HHA baseline."""

import math
import warnings
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from panoseg.errors import InputError
from panoseg.geometry.gravity import find_gravity
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.sphere import points, turn

Blend = Literal["flat", "upright"]
"""The surfaces on which EGVIA mixes in height: flat ones (the paper's text) or upright ones (its code and scores)."""

NO_GRAVITY = "too few floors and walls to find gravity: the panorama is taken to be level"
MISSING = 255
_TINY = 1e-6


def rel(depth: ArrayLike, blend: Blend = "flat") -> NDArray[np.uint8]:
    """A panorama's depth in metres, H x W, as REL: uint8 H x W x 3, holding EGVIA, LOA and ReD.

    Depth that is not finite and positive is missing, and gives 255. Warns if gravity cannot be found.
    """
    metres = np.array(depth, dtype=np.float32, order="C")
    if metres.ndim != 2 or min(metres.shape) < 2:
        raise InputError("depth", f"expected an array of height x width, not one of shape {metres.shape}")
    if blend not in get_args(Blend):
        raise InputError("blend", f"expected 'flat' or 'upright', not {blend!r}")
    scene = _level(torch.from_numpy(metres))
    if not scene.gravity_found:
        warnings.warn(NO_GRAVITY, stacklevel=2)
    return _rel(scene, blend).permute(1, 2, 0).to(torch.uint8, memory_format=torch.contiguous_format).numpy()


def shows_gravity(depth: Tensor) -> bool:
    """Whether REL and HHA can level this depth map [H, W], judged from about 128 of its rows."""
    step = max(1, len(depth) // 128)
    return bool(_level(depth[step // 2 :: step, step // 2 :: step]).gravity_found)


def rel_image(depth: Tensor, blend: Blend = "flat") -> Tensor:
    """Depth [..., H, W] to REL [..., 3, H, W], as floats that hold bytes."""
    return _rel(_level(depth), blend)


def hha_image(depth: Tensor) -> Tensor:
    """Depth [..., H, W] to disparity, height and angle to gravity, [..., 3, H, W], as floats that hold bytes."""
    scene = _level(depth)
    height = scene.points[..., 2]
    lowest, _ = _extremes(height, scene.missing)
    angle = _arccos(-scene.normals[..., 2]).rad2deg_()
    return _as_bytes([310 / depth.clamp(min=1), (height - lowest) * 100, angle + 38], scene.missing)


class _Scene(NamedTuple):
    points: Tensor
    normals: Tensor
    missing: Tensor
    gravity_found: Tensor


def _level(depth: Tensor) -> _Scene:
    depth = depth.float().nan_to_num(nan=0, posinf=0).clamp_(min=0)
    normals = normals_from_depth(depth)
    gravity = find_gravity(normals)
    matrix = gravity.levelling()
    return _Scene(turn(points(depth), matrix), turn(normals, matrix), depth == 0, gravity.found)


def _rel(scene: _Scene, blend: Blend) -> Tensor:
    x, y, z = scene.points.unbind(-1)
    nx, ny, nz = scene.normals.unbind(-1)
    radius = (x * x).addcmul_(y, y).sqrt_()
    red = _stretch(radius, *_extremes(radius, scene.missing))

    angle = _arccos(-nz).mul_(255 / math.pi)
    height = _stretch(z, _first_percentile(z, scene.missing), -_first_percentile(-z, scene.missing))
    flat = nz.abs() >= math.cos(math.radians(45))
    egvia = torch.where(flat if blend == "flat" else ~flat, height.add_(angle).div_(2), angle)

    # The tangent to the circle around the camera, (cos θ, -sin θ, 0), is (y, -x, 0) / radius.
    loa = _arccos((nx * y).addcmul_(ny, x, value=-1).div_(radius.clamp_(min=_TINY))).rad2deg_()
    return _as_bytes([egvia, loa, red], scene.missing)


def _arccos(cosine: Tensor) -> Tensor:
    return cosine.clamp_(-1, 1).acos_()


def _stretch(values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return (values - low).div_((high - low).clamp(min=_TINY)).clamp_(0, 1).mul_(255)


def _extremes(values: Tensor, missing: Tensor) -> tuple[Tensor, Tensor]:
    lowest = values.masked_fill(missing, math.inf).amin((-2, -1), keepdim=True)
    return lowest, values.masked_fill(missing, -math.inf).amax((-2, -1), keepdim=True)


def _first_percentile(values: Tensor, missing: Tensor) -> Tensor:
    """Over each image's valid pixels, [..., 1, 1]."""
    pixels = values.masked_fill(missing, math.inf).flatten(-2)
    # Asked for less than a 64th, topk uses a heap, which is slowest on heights: they come nearly sorted.
    lowest = pixels.topk(pixels.shape[-1] // 64 + 1, largest=False).values
    rank = (~missing).flatten(-2).sum(-1, keepdim=True) // 100
    return lowest.gather(-1, rank)[..., None]


def _as_bytes(channels: list[Tensor], missing: Tensor) -> Tensor:
    return torch.stack(channels, dim=-3).clamp_(0, 255).floor_().masked_fill_(missing.unsqueeze(-3), MISSING)
