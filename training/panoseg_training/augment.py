"""Moving the camera. Depth is moved before REL or HHA is computed from it, so they need no care of their own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoseg.geometry import sphere
from panoseg_training.datasets import UNLABELLED
from panoseg_training.recipe import Augment
from panoseg_training.samples import Sample

MIRROR = torch.diag(torch.tensor([-1.0, 1.0, 1.0]))
MISSING_NORMAL = 128


def augmented(sample: Sample, settings: Augment, rng: np.random.Generator) -> Sample:
    if settings.flip and rng.random() < 0.5:
        sample = flipped(sample)
    if settings.roll:
        sample = rolled(sample, int(rng.integers(sample.labels.shape[1])))
    if settings.tilt:
        pitch, roll = rng.uniform(-settings.tilt, settings.tilt, 2)
        sample = rotated(sample, sphere.rotation(pitch=pitch, roll=roll))
    if settings.permute_channels:
        sample = replace(sample, rgb=sample.rgb[..., rng.permutation(3).tolist()])
    return sample


def flipped(sample: Sample) -> Sample:
    return _moved(sample, lambda image, _: image.flip(1), MIRROR)


def rolled(sample: Sample, columns: int) -> Sample:
    """The picture moves right, as it does when the camera turns left."""
    pose = sphere.rotation(yaw=-360 * columns / sample.labels.shape[1])
    return _moved(sample, lambda image, _: image.roll(columns, 1), pose.T)


def rotated(sample: Sample, pose: Tensor) -> Sample:
    def rotate(image: Tensor, mode: sphere.Mode) -> Tensor:
        planes = torch.atleast_3d(image).permute(2, 0, 1)
        return sphere.rotate(planes, pose, mode).permute(1, 2, 0).reshape(image.shape)

    return _moved(sample, rotate, pose.T)


def scaled_crop(
    images: Tensor, labels: Tensor, size: tuple[int, int], scale: tuple[float, float], rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """A random window of images [M,3,H,W] and labels [H,W], enlarged to `size`. It may cross the seam.

    A window that is taller than the panorama is padded with unlabelled rows.
    """
    factor = rng.uniform(*scale)
    height, width = labels.shape
    rows, columns = min(round(size[0] / factor), height), round(size[1] / factor)
    top = int(rng.integers(height - rows + 1))
    window = (int(rng.integers(width)) + torch.arange(columns)) % width
    shown = (min(round(rows * factor), size[0]) if rows == height else size[0], size[1])
    padding = (0, 0, 0, size[0] - shown[0])
    images = F.interpolate(images[:, :, top : top + rows, window], shown, mode="bilinear", antialias=factor < 1)
    labels = F.interpolate(labels[None, None, top : top + rows, window], shown, mode="nearest-exact")[0, 0]
    return F.pad(images, padding), F.pad(labels, padding, value=UNLABELLED)


def _moved(sample: Sample, move: Callable[[Tensor, sphere.Mode], Tensor], turn: Tensor) -> Sample:
    """`move` carries pixels, and `turn` is what the same motion does to a vector."""
    return Sample(
        rgb=move(sample.rgb, "bilinear"),
        labels=move(sample.labels, "nearest"),
        depth=None if sample.depth is None else move(sample.depth, "nearest"),
        normals=None if sample.normals is None else _turned(move(sample.normals, "nearest"), turn),
    )


def _turned(normals: Tensor, turn: Tensor) -> Tensor:
    turned = (sphere.turn(normals - 127.5, turn) + 127.5).round().clamp(0, 255).byte()
    return torch.where((normals == MISSING_NORMAL).all(-1, keepdim=True), normals, turned)
