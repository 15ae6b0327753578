"""Label images of rooms whose plans are known, made by casting rays at upright rectangles."""

import cv2
import numpy as np

from outputs.results import segmentation
from panoseg.geometry.sphere import rays

CLASSES = ("floor", "ceiling", "wall", "door", "window", "chair", "sofa", "mirror", "column")
BOX = [(-2, -3), (3, -3), (3, 4), (-2, 4)]
CAMERA, HEIGHT = 1.5, 2.8


def panel(label, start, end, bottom=0, top=HEIGHT):
    return label, complex(*start), complex(*end), bottom, top


def walls(outline):
    return [panel("wall", start, end) for start, end in zip(outline, outline[1:] + outline[:1], strict=True)]


def photograph(panels, heading=0, size=(256, 512), height=HEIGHT):
    """Labels and depth, with the room turned anticlockwise by `heading` degrees. A later panel wins a tie."""
    x, y, z = np.moveaxis(rays(size).numpy().astype(float), -1, 0)
    flat = (x + 1j * y) * np.exp(-1j * np.radians(heading))
    depth, labels = np.where(z < 0, -CAMERA, height - CAMERA) / z, (z > 0).astype(np.uint8)
    for label, start, end, bottom, top in panels:
        across = (flat.conj() * (end - start)).imag
        distance, along = (start.conjugate() * (end - start)).imag / across, (start.conjugate() * flat).imag / across
        level = CAMERA + distance * z
        hit = (distance > 0) & (distance < depth + 1e-6) & (abs(along - 0.5) <= 0.5) & (level > bottom) & (level < top)
        depth[hit], labels[hit] = distance[hit], CLASSES.index(label)
    return labels, depth.astype(np.float32)


def surveyed(panels, heading=0, *, with_depth=False, height=HEIGHT, **options):
    labels, depth = photograph(panels, heading, height=height)
    options = {"depth": depth} | options if with_depth else {"camera_height": CAMERA} | options
    photo = np.repeat(60 + 20 * labels[..., None], 3, axis=-1)
    return segmentation(labels, classes=CLASSES, photo=photo, pose=(0, 0), **options)


def overlap(room, outline, heading=0):
    """The intersection over union of a room's floor with the true one."""
    ours, true = (np.array(corners) @ (1, 1j) for corners in (room.outline_m, outline))
    masks = [
        cv2.fillPoly(np.zeros((1200, 1200), np.uint8), [np.int32(np.c_[corners.real, corners.imag] * 50 + 600)], 1)
        for corners in (ours, true * np.exp(1j * np.radians(heading)))
    ]
    return np.minimum(*masks).sum() / np.maximum(*masks).sum()
