"""Things drawn into a training photo, with their labels: what real rooms have and a small data set lacks.

Only the colours and labels change, so these are for models that learn from RGB.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from panoseg.errors import InputError
from panoseg.geometry.sphere import rays, rotation
from panoseg_training.augmentation import board_textures as textures
from panoseg_training.augmentation.board_textures import Pixels, Rng, Texture, point
from panoseg_training.datasets.loading import Sample
from panoseg_training.recipe import Augment

# What the drawn things are labelled as, and where they hang.
_NEEDED_CLASSES = {"boards": ("board", "clutter", "wall"), "tripods": ("clutter",), "hands": ("person",)}
# Furniture may stand in front of a board. These may not.
_FABRIC = ("beam", "board", "ceiling", "column", "door", "floor", "rug", "window")
_ATTEMPTS = 60
_DARK_SKIN, _LIGHT_SKIN = np.array([90, 55, 40]), np.array([235, 180, 160])


def check_drawing(settings: Augment, classes: tuple[str, ...], modalities: int) -> None:
    for key, names in _NEEDED_CLASSES.items():
        if getattr(settings, key) and (modalities > 1 or not set(names) <= set(classes)):
            needs = f"a model that learns from RGB alone, and the classes {', '.join(names)}"
            raise InputError("augment", f"{key} need {needs}")


def with_boards(sample: Sample, classes: tuple[str, ...], rng: Rng) -> Sample:
    """Boards on bare walls. Pictures and screens hang there too, or anything drawn would be a board."""
    for _ in range(rng.integers(1, 4)):
        paint = (textures.whiteboard, textures.whiteboard, textures.pinboard, textures.pinboard, textures.chalkboard)[
            rng.integers(5)
        ]
        sample = _hung(sample, paint, classes, rng)
    photo = sample.rgb.numpy()
    for _ in range(rng.integers(1, 3)):
        sample = _hung(sample, partial(textures.picture, photo), classes, rng)
    return sample


def with_tripod(sample: Sample, classes: tuple[str, ...], rng: Rng) -> Sample:
    """Three legs and a head, seen from the camera on top of them."""
    side, reach = 768, rng.uniform(0.12, 0.42)
    centre = side / 2 + rng.normal(0, 4, 2)
    top = np.zeros((side, side, 4), np.uint8)
    tone, width, first = rng.choice([18, 28, 45, 150]), rng.uniform(7, 20), rng.uniform(0, math.tau)
    for leg in first + np.arange(3) * math.tau / 3 + rng.normal(0, 0.06, 3):
        foot = reach * side * np.array([math.cos(leg), math.sin(leg)])
        for end, thickness, shade in ((1, 0.55, 1), (0.8, 0.8, 1.3), (0.55, 1.1, 0.8), (0.95, 0.15, 2.2)):
            ends = (point(centre), point(centre + end * foot))
            cv2.line(top, *ends, _grey(tone * shade), max(1, round(thickness * width)), cv2.LINE_AA)
    radius = rng.uniform(12, 70)
    for share in (1, 0.7, 0.4):
        cv2.circle(top, point(centre), round(share * radius), _grey(rng.uniform(12, 60)), -1, cv2.LINE_AA)

    return _below(sample, top, classes.index("tripod" if "tripod" in classes else "clutter"))


def with_hand(sample: Sample, classes: tuple[str, ...], rng: Rng) -> Sample:
    """The thumb, fingers and forearm of whoever holds the camera, so near to the lens that they are blurred."""
    side, size = 256, rng.uniform(14, 40)
    places = (np.mgrid[:side, :side].T - side / 2) @ (1, 1j) * np.exp(1j * rng.uniform(0, math.tau)) / size
    arm = np.exp(1j * rng.uniform(0.7, 2.4)) * rng.uniform(2, 4.5)
    # Each part is a rod with round ends: its start, its end and its radius.
    rods: list[tuple[complex, complex, float]] = [(0, 0.5 * arm / abs(arm), 0.8), (0, arm, rng.uniform(0.35, 0.6))]
    rods.append((0.3, np.exp(1j * rng.normal(0, 0.3)) * rng.uniform(0.8, 1.8), rng.uniform(0.35, 0.6)))
    rods += [(-0.8 + 0.5j - 0.15 * n, -0.9 - 0.7j - rng.uniform(0, 0.3) * n, 0.28) for n in range(rng.integers(1, 4))]
    height = np.zeros((side, side))
    for start, end, radius in rods:
        along = ((places - start) / (end - start)).real.clip(0, 1)
        apart = np.abs(places - start - along * (end - start)) / radius
        height = np.maximum(height, np.sqrt((1 - apart**2).clip(0)))
    skin = _DARK_SKIN + rng.random() ** 0.6 * (_LIGHT_SKIN - _DARK_SKIN)
    mottling = cv2.resize(rng.normal(1, 0.06, (24, 24)), (side, side))
    colours = skin * light_of(sample) * (rng.uniform(0.55, 1.1) * mottling * (0.5 + 0.5 * height))[..., None]
    top = np.dstack([colours, np.full_like(height, 255)]) * (height > 0)[..., None]
    return _below(sample, cv2.GaussianBlur(top, (0, 0), rng.uniform(0.5, 2)), classes.index("person"))


def light_of(sample: Sample) -> Pixels:
    """The factor [3] by which the room darkens and tints what is put into it."""
    light: Pixels = np.sqrt(sample.rgb[::8, ::8].float().mean((0, 1)).numpy() / 125)
    return light


def _below(sample: Sample, top: NDArray[Any], label: int) -> Sample:
    """Paints a square RGBA picture, with its colours multiplied by alpha, over the 90° round the nadir."""
    side, (x, y, z) = len(top), rays(_size(sample)).unbind(-1)
    columns, rows = ((side / 2 * (1 + along / (-z).clamp(min=1e-3))).clamp(-2, side + 1).numpy() for along in (x, y))
    seen = cv2.remap(top, columns, rows, cv2.INTER_LINEAR)
    cover = (seen[..., 3] / 255).astype(np.float32)
    return painted(sample, seen[..., :3].astype(np.float32) / np.maximum(cover, 1e-3)[..., None], cover, label)


def _hung(sample: Sample, paint: Callable[[int, Rng], Texture], classes: tuple[str, ...], rng: Rng) -> Sample:
    """The sample as it is, if no wall has room."""
    labels = sample.labels.numpy()
    wall = labels == classes.index("wall")
    coarse_wall, coarse_rays = wall[4::8, 4::8], rays((len(labels) // 8, len(labels) // 4)).numpy()
    coarse_fabric = np.isin(labels[4::8, 4::8], [classes.index(name) for name in _FABRIC if name in classes])
    for attempt in range(_ATTEMPTS):
        half_height = rng.uniform(0.06, 0.4 - 0.3 * attempt / _ATTEMPTS)
        aspect = rng.uniform(0.75, 2.2)
        plane = (rng.uniform(-180, 180), rng.uniform(-45, 45), rng.uniform(-0.3, 0.9) * half_height)
        inside = (np.abs(_on_plane(coarse_rays, *plane, half_height, aspect)) < 1.1).all(0)
        if inside.any() and coarse_wall[inside].mean() > 0.8 and coarse_fabric[inside].mean() < 0.02:
            break
    else:
        return sample

    face, label = paint(round(aspect * textures.HEIGHT), rng)
    rows = min(textures.HEIGHT, round(1.3 * 2 * half_height * len(labels) / math.pi) + 4)
    face = cv2.resize(face, (round(aspect * rows), rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    u, v = _on_plane(rays(_size(sample)).numpy(), *plane, half_height, aspect).clip(-2, 2)
    places = ((1 + u) / 2 * face.shape[1] - 0.5, (1 - v) / 2 * face.shape[0] - 0.5)
    colours = cv2.remap(face, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.remap(np.ones(face.shape[:2], np.float32), *places, cv2.INTER_LINEAR) * wall
    if not cover.any():
        return sample

    # The wall's own shading, and some of its tint, stand for the room's light.
    photo, bare = sample.rgb.float().numpy(), (cover > 0)[..., None].astype(np.float32)
    light = cv2.blur(photo * bare, (31, 31)) / np.maximum(cv2.blur(bare, (31, 31)), 1e-3)[..., None]
    usual = np.median(photo[cover > 0], axis=0) + 1
    level = np.clip(0.4 * usual + 0.6 * usual.mean() + 30, 110, 250) / 235
    lit = colours * level * np.sqrt(light.mean(-1, keepdims=True) / usual.mean()) + rng.normal(0, 1, colours.shape)
    shadow = 1 - 0.3 * np.roll(cv2.blur(cover, (3, 3)), 1, 0) * wall
    shaded = replace(sample, rgb=torch.from_numpy(photo * shadow[..., None]).byte())
    return painted(shaded, lit, cover, classes.index(label if label in classes else "clutter"))


def _on_plane(directions: Pixels, yaw: float, slant: float, lift: float, half_height: float, aspect: float) -> Pixels:
    """Where rays meet an upright rectangle one unit away: [2, H, W], from -1 to 1 inside it."""
    centre = rotation(yaw).numpy()[:, 1]
    along, normal, _ = rotation(yaw + slant).numpy().T
    distance = (centre @ normal) / np.maximum(directions @ normal, 1e-4)
    u = (distance * (directions @ along) - centre @ along) / aspect
    places: Pixels = (np.stack([u, distance * directions[..., 2] - lift]) / half_height).astype(np.float32)
    return places


def painted(sample: Sample, colours: NDArray[np.floating], cover: Pixels, label: int) -> Sample:
    rgb = sample.rgb.numpy() + cover[..., None] * (colours - sample.rgb.numpy())
    labels = sample.labels.masked_fill(torch.from_numpy(cover > 0.5), label)
    return replace(sample, rgb=torch.from_numpy(rgb.round().clip(0, 255)).byte(), labels=labels)


def _size(sample: Sample) -> tuple[int, int]:
    return len(sample.labels), 2 * len(sample.labels)


def _grey(tone: float) -> tuple[float, ...]:
    return (*[min(255.0, float(tone))] * 3, 255)
