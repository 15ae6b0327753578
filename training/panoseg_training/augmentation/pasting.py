"""People, tripods and the like, cut out of some training pictures and pasted into others as a sphere shows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.geometry import sphere
from panoseg_training.augmentation.board_textures import Rng
from panoseg_training.augmentation.drawing import light_of, painted
from panoseg_training.datasets.loading import Sample

Rgba = NDArray[np.uint8]
# Of the picture's pixels. Anything smaller is too blurred to be pasted near the camera.
_LEAST_SHARE_OF_PHOTO = 0.02
_LEAST_SHARE_OF_PANORAMA = 0.002
_STANDING_HEIGHT_M = 1.7


@dataclass(frozen=True)
class FromPanorama:
    """It keeps its height on the sphere, but for a stretch of the room that brings it nearer or moves it away."""

    pixels: Rgba

    def on_sphere(self, size: tuple[int, int], rng: Rng) -> Rgba:
        stretch = torch.tensor([rng.choice([-1, 1]), 1, math.exp(rng.uniform(-0.7, 0.5))]).float().diag()
        pose = sphere.rotation(rng.uniform(-180, 180), *rng.uniform(-4, 4, 2))
        planes = torch.from_numpy(self.pixels).permute(2, 0, 1)
        return sphere.sample(planes, sphere.turn(sphere.rays(size), stretch @ pose)).permute(1, 2, 0).numpy()


@dataclass(frozen=True)
class FromPhoto:
    """It is shown on a flat card: in the room, or below the camera as whoever holds it is."""

    pixels: Rgba
    whole: bool
    """Whether it is upright and not cut off by its photo's lower edge, so that it can stand on the floor."""

    def on_sphere(self, size: tuple[int, int], rng: Rng) -> Rgba:
        roll, place = 0.0, rng.random()
        if place < 0.2:  # Under a camera that is held overhead, a person is a bundle at the nadir, any way round.
            high = math.tan(math.radians(rng.uniform(14, 38)))
            pitch, roll, low = rng.uniform(-90, -72), rng.uniform(-180, 180), -high
        elif self.whole:
            distance, camera = math.exp(rng.uniform(math.log(0.6), math.log(6))), rng.uniform(1.1, 1.9)
            pitch, low, high = 0.0, -camera / distance, (_STANDING_HEIGHT_M - camera) / distance
        elif place < 0.55:  # The cut lies at or past the nadir, so an arm or a body fills the picture's bottom.
            top, bottom = rng.uniform(-60, 15), rng.uniform(-110, -82)
            pitch, high = (top + bottom) / 2, math.tan(math.radians(top - bottom) / 2)
            low = -high
        else:  # Seated, or behind furniture.
            distance = math.exp(rng.uniform(math.log(0.6), math.log(4)))
            pitch, low, high = 0.0, -0.85 / distance, rng.uniform(-0.2, 0.2) / distance
        rows = min(len(self.pixels), max(8, round(1.5 * (high - low) * size[0] / math.pi)))
        columns = max(2, round(rows * self.pixels.shape[1] / len(self.pixels)))
        card = cv2.resize(self.pixels[:, :: rng.choice([-1, 1])], (columns, rows), interpolation=cv2.INTER_AREA)
        x, y, z = sphere.turn(sphere.rays(size), sphere.rotation(rng.uniform(-180, 180), pitch, roll).T).unbind(-1)
        scale = rows / (high - low) / y.clamp(min=1e-3)
        places = (columns / 2 + x * scale, rows * high / (high - low) - z * scale)
        across, down = (place.clamp(-9, 9999).numpy() for place in places)
        return np.asarray(cv2.remap(card, across, down, cv2.INTER_LINEAR), "u1")


Cutout = FromPanorama | FromPhoto


def cut_out(sample: Sample, label: int, panorama: bool) -> list[Cutout]:
    """What a picture holds of one class. The colours are multiplied by alpha, so resampling adds no fringe."""
    mask = (sample.labels == label).numpy().view(np.uint8)
    if mask.mean() < (_LEAST_SHARE_OF_PANORAMA if panorama else _LEAST_SHARE_OF_PHOTO):
        return []
    opaque = np.dstack([sample.rgb.numpy(), np.full_like(mask, 255)])
    if panorama:
        return [FromPanorama(opaque * mask[..., None])]
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(mask)
    return [
        FromPhoto(
            (opaque * (parts == part)[..., None])[top : top + height, left : left + width].copy(),
            whole=bool(top + height < len(mask) - 2 and height > 1.5 * width),
        )
        for part, (left, top, width, height, area) in enumerate(boxes)
        if part and area >= _LEAST_SHARE_OF_PHOTO * mask.size
    ]


def with_cutout(sample: Sample, cutouts: Sequence[Cutout], label: int, rng: Rng) -> Sample:
    pixels = cutouts[int(rng.integers(len(cutouts)))].on_sphere((len(sample.labels), sample.labels.shape[1]), rng)
    soft = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), rng.uniform(0.4, 0.9))
    cover = (soft[..., 3] / 255).astype(np.float32)
    light = light_of(sample) * math.exp(rng.uniform(-0.7, 0.25))
    return painted(sample, light * soft[..., :3] / np.maximum(cover, 1e-3)[..., None], cover, label)
