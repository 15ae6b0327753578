"""Segmentations with known labels, and panoramas to draw them from."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from panoseg.catalog import STANFORD2D3DS_CLASSES as CLASSES
from panoseg.inputs import Placement, read_panorama
from panoseg.options import SegmentOptions
from panoseg.outputs import Segmentation

CEILING, CHAIR, DOOR, FLOOR, TABLE, WALL, WINDOW = map(
    CLASSES.index, ("ceiling", "chair", "door", "floor", "table", "wall", "window")
)


def segmentation(
    labels=None, *, logits=None, placement=None, depth=None, classes=CLASSES, proposals=None, photo=None, **options
):
    if logits is None:
        logits = 4 * (labels == np.arange(len(classes))[:, None, None]).astype(np.float32)
    grid = logits.shape[1:]
    photo = np.full((*grid, 3), (200, 120, 40), np.uint8) if photo is None else photo
    panorama = read_panorama(photo, depth, options=SegmentOptions(depth_unit="m", **options), size=grid)
    if placement is not None:
        panorama = replace(panorama, placement=placement if isinstance(placement, Placement) else Placement(placement))
    return Segmentation(panorama, "known", tuple(classes), logits, proposals=proposals)


def room_labels(room):
    return np.array(Image.open(room / "labels.png"))


def room_depth(room):
    return np.array(Image.open(room / "depth_mm.png"), np.float32) / 1000


def smooth_logits(directions, seed=0, classes=13):
    """Blobs that are known exactly in every direction [H, W, 3]."""
    random = np.random.default_rng(seed)
    waves, phases = random.normal(size=(classes, 3)) * 2, random.uniform(0, 7, (classes, 1, 1))
    return (5 * np.sin(np.einsum("kc,hwc->khw", waves, directions) + phases)).astype(np.float32)


def box(top, bottom, left, right, size=(512, 1024)):
    """A rectangle, which wraps if `left` is negative."""
    mask = np.zeros(size, bool)
    mask[top:bottom, np.arange(left, right)] = True
    return mask


def named(result, label):
    return [instance for instance in result.instances if instance.label == label]


def opened(file):
    return Image.open(io.BytesIO(file))
