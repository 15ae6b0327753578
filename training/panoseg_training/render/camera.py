"""A 360° camera at a scene's origin."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.geometry.sphere import rays
from panoseg_training.render.lighting import Lighting
from panoseg_training.render.scene import Frame
from panoseg_training.render.shapes import Array
from panoseg_training.render.tracer import Tracer

_RAYS_AT_ONCE = 2**15
_EXPOSURE = 0.85


class Shot(NamedTuple):
    rgb: Array
    """uint8 [H, W, 3]"""
    depth: Array
    """[H, W], metres along the ray; 0 is missing."""
    normals: Array
    """[H, W, 3], facing the camera; 0 is missing."""
    labels: Array
    """uint8 [H, W]"""


def shoot(scene: Frame, size: tuple[int, int], samples: int, rng: np.random.Generator) -> Shot:
    """Depth, normals and labels are exact at each pixel's centre; colour averages 2 x 2 rays.

    With no samples the colours are flat and unlit, which is quick and enough for a network that reads depth alone.
    """
    tracer = Tracer(scene)
    hits = tracer.trace(_directions(size))
    classes = np.array([STANFORD2D3DS_CLASSES.index(part.label) for part in scene.parts], np.uint8)
    if samples:
        lighting = Lighting(tracer, scene.lights, rng)
        fine = _expose(tracer, lighting, (2 * size[0], 2 * size[1]), math.ceil(samples / 4))
        colours = cv2.resize(fine, size[::-1], interpolation=cv2.INTER_AREA)
    else:
        colours = (tracer.colour ** (1 / 2.2))[hits.triangle].reshape(*size, 3)
    return Shot(
        (255 * colours).round().astype(np.uint8),
        hits.distance.reshape(size),
        hits.normal.reshape(*size, 3),
        classes[tracer.part[hits.triangle]].reshape(size),
    )


def _directions(size: tuple[int, int]) -> Array:
    return rays(size).reshape(-1, 3).contiguous().numpy()


def _expose(tracer: Tracer, lighting: Lighting, size: tuple[int, int], samples: int) -> Array:
    directions = _directions(size)
    planes = np.empty((16, len(directions)), np.float32)
    for start in range(0, len(directions), _RAYS_AT_ONCE):
        batch = slice(start, start + _RAYS_AT_ONCE)
        hits = tracer.trace(directions[batch])
        albedo, normal = tracer.surface(hits)
        diffuse = np.mean([lighting.irradiance(hits, normal) for _ in range(samples)], axis=0)
        mirrored = np.mean([lighting.reflection(hits, normal) for _ in range(samples)], axis=0)
        planes[:, batch] = np.hstack(
            [diffuse, mirrored, albedo, normal, hits.point, tracer.glow[hits.triangle, None]]
        ).T

    light, albedo, normal, point, glow = np.split(planes.reshape(-1, *size), [6, 9, 12, 15])
    diffuse, mirrored = np.split(_denoise(light, normal, point), 2)
    linear = np.where(glow > 0, albedo * glow, _EXPOSURE * (albedo * diffuse + mirrored))
    # The tanh rolls highlights off as a camera does.
    return np.ascontiguousarray(np.moveaxis(np.tanh(linear) ** (1 / 2.2), 0, -1))


def _denoise(light: Array, normal: Array, point: Array) -> Array:
    """An à-trous filter over planes [C, H, W] that mixes only pixels on the same smooth surface."""
    for level in range(max(3, round(math.log2(light.shape[-1] / 256)))):
        for axis in (-1, -2):
            step = 2**level
            parallel = np.einsum("chw,chw->hw", normal, np.roll(normal, step, axis))
            apart = np.abs(np.einsum("chw,chw->hw", normal, np.roll(point, step, axis) - point))
            behind = 0.7 * np.exp(np.maximum(12 * (parallel - 1) - apart / 0.008, -30))
            ahead = np.roll(behind, -step, axis)
            mixed = behind * np.roll(light, step, axis)
            mixed += ahead * np.roll(light, -step, axis)
            mixed += light
            light = np.divide(mixed, 1 + behind + ahead, out=mixed)
    return light
