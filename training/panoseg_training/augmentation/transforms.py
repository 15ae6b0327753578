"""Other views of a panorama. Depth is moved before REL or HHA is computed from it, so they need no care."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoseg.geometry import sphere
from panoseg.geometry.normals import MISSING_NORMAL
from panoseg_training.augmentation import drawing
from panoseg_training.augmentation.pasting import Cutout, FromPhoto, with_cutout
from panoseg_training.datasets import UNLABELLED
from panoseg_training.datasets.loading import Sample
from panoseg_training.recipe import Augment

MIRROR = torch.diag(torch.tensor([-1.0, 1.0, 1.0]))


def augmented(
    sample: Sample,
    settings: Augment,
    classes: tuple[str, ...],
    rng: np.random.Generator,
    cutouts: Mapping[str, Sequence[Cutout]] | None = None,
) -> Sample:
    """`cutouts` holds what there is to paste of each class in `settings.paste`."""

    def chance(share: float) -> bool:
        return share > 0 and rng.random() < share

    if chance(settings.flip / 2):
        sample = flipped(sample)
    if settings.roll:
        sample = rolled(sample, int(rng.integers(sample.labels.shape[1])))
    if chance(settings.boards):
        sample = drawing.with_boards(sample, classes, rng)
    if settings.tilt or settings.stretch > 1:
        pitch, roll = rng.uniform(-settings.tilt, settings.tilt, 2)
        stretch = settings.stretch ** rng.uniform(-1, 1, 2) if settings.stretch > 1 else (1, 1)
        sample = warped(sample, torch.tensor([*stretch, 1]).float().diag() @ sphere.rotation(pitch=pitch, roll=roll))
    if chance(settings.tripods):
        sample = drawing.with_tripod(sample, classes, rng)
    elif chance(settings.hands):
        sample = drawing.with_hand(sample, classes, rng)
    elif chance(settings.caps):
        sample = capped(sample, rng)
    for name, found in (cutouts or {}).items():
        if chance(settings.paste[name]):
            # A class that photos show comes in numbers. One that only panoramas show, such as a tripod, comes alone.
            for _ in range(rng.integers(1, 4) if any(isinstance(one, FromPhoto) for one in found) else 1):
                sample = with_cutout(sample, found, classes.index(name), rng)
    if settings.colour:
        sample = recoloured(sample, settings.colour, rng)
    if settings.permute_channels:
        sample = replace(sample, rgb=sample.rgb[..., rng.permutation(3).tolist()])
    return sample


def flipped(sample: Sample) -> Sample:
    return _moved(sample, lambda image, _: image.flip(1), MIRROR)


def rolled(sample: Sample, columns: int) -> Sample:
    """The picture moves right, as it does when the camera turns left."""
    pose = sphere.rotation(yaw=-360 * columns / sample.labels.shape[1])
    return _moved(sample, lambda image, _: image.roll(columns, 1), pose.T)


def warped(sample: Sample, matrix: Tensor) -> Sample:
    """What a camera with this pose sees. A matrix that is not a rotation also shrinks the room along its axes."""
    directions = sphere.turn(sphere.rays((len(sample.labels), sample.labels.shape[1])), matrix)

    def warp(image: Tensor, mode: sphere.Mode) -> Tensor:
        planes = torch.atleast_3d(image).permute(2, 0, 1)
        return sphere.sample(planes, directions, mode).permute(1, 2, 0).reshape(image.shape)

    moved = _moved(sample, warp, matrix.T)
    return moved if moved.depth is None else replace(moved, depth=moved.depth / directions.square().sum(-1).sqrt())


def recoloured(sample: Sample, strength: float, rng: np.random.Generator) -> Sample:
    """Another exposure, contrast, saturation and white balance."""
    gain, gamma, saturation = np.exp(strength * rng.uniform(-1, 1, 3) * (0.5, 0.7, 1))
    rgb = (sample.rgb / 255) ** gamma * torch.tensor(gain * np.exp(rng.normal(0, 0.12 * strength, 3))).float()
    rgb = torch.lerp(rgb.mean(-1, keepdim=True), rgb, saturation)
    return replace(sample, rgb=(255 * rgb).round().clamp(0, 255).byte())


def capped(sample: Sample, rng: np.random.Generator) -> Sample:
    """Black or blurred poles, as scanners leave them. The labels there stay, for the model to guess."""
    rgb = sample.rgb.numpy().copy()
    rows, black = round(len(rgb) * rng.uniform(0.08, 0.17)), rng.random() < 0.5
    for cap in (rgb[rows::-1], rgb[-rows - 1 :]):  # From its rim to its pole.
        rim = cv2.blur(cap[:1], (len(rgb) // 8, 1))
        fade = np.linspace(0, 1, rows)[:, None, None] * (rim.mean(1) - rim)
        cap[1:] = 0 if black else rim + fade
    return replace(sample, rgb=torch.from_numpy(rgb))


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
    vectors = sphere.turn(normals - 127.5, turn)
    turned = (127.5 * vectors / vectors.square().sum(-1, keepdim=True).sqrt() + 127.5).round().clamp(0, 255).byte()
    return torch.where((normals == MISSING_NORMAL).all(-1, keepdim=True), normals, turned)
