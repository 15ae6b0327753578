"""Boundaries on photos that are finer than the model's grid."""

import cv2
import numpy as np
import pytest

from outputs.results import DOOR, WALL, named, segmentation
from panoseg.geometry.sphere import rays, rotation, turn

GRID, SIZE = (256, 512), (1024, 2048)


def door(directions, yaw):
    """A rectangle on a flat wall, whose edges are curved in the panorama."""
    x, y, z = np.moveaxis(turn(directions, rotation(yaw=-yaw)).numpy(), -1, 0)
    return (np.abs(x) < 0.45 * y) & (z < 0.6 * y) & (z > -0.8 * y)


def photo_of(shape, seed=0):
    noise = np.random.default_rng(seed).normal(0, 3, (*shape.shape, 1))
    return (np.where(shape[..., None], (150, 120, 90), (180, 175, 170)) + noise).astype(np.uint8)


def wobbly_logits(shape):
    """What a network makes of a shape: round corners, and edges that wander by a pixel."""
    y, x = np.indices(GRID, np.float32)
    moved = cv2.remap(shape.astype(np.float32), x + np.sin(y / 5), y + np.sin(x / 4), 1, borderMode=cv2.BORDER_WRAP)
    logits = np.full((13, *GRID), -9, np.float32)
    logits[WALL], logits[DOOR] = 0, 12 * cv2.GaussianBlur(moved, (0, 0), 1.5) - 6
    return logits


def depth_of_errors(found, truth):
    """How far the wrong pixels lie from the true edge, in the photo's pixels."""
    distance = sum(cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (truth, ~truth))
    return distance[found != truth]


@pytest.mark.parametrize(("yaw", "pose"), [(40, (0, 0)), (175, (0, 0)), (-70, (15, -20))])
def test_straight_edges_come_out_straight_with_sharp_corners(yaw, pose):
    truth = door(turn(rays(SIZE), rotation(0, *pose)), yaw)
    result = segmentation(logits=wobbly_logits(door(rays(GRID), yaw)), photo=photo_of(truth), pose=pose)
    errors = depth_of_errors(result.mask("door"), truth)
    assert errors.max() < 2.5
    assert errors.size < 400
    [instance] = named(result, "door")
    np.testing.assert_array_equal(instance.mask, result.mask("door"))


def test_a_round_shape_stays_round_and_moves_onto_its_edge():
    truth, coarse = (rays(size).numpy()[..., 1] > np.cos(0.3) for size in (SIZE, GRID))
    result = segmentation(logits=wobbly_logits(coarse), photo=photo_of(truth))
    assert depth_of_errors(result.mask("door"), truth).max() < 3.5


def test_a_thin_leg_does_not_collapse_onto_one_edge():
    truth, labels = np.zeros(SIZE, bool), np.full(GRID, WALL)
    truth[300:700, 1000:1200], labels[100:160, 249:251] = True, DOOR
    assert (segmentation(labels, photo=photo_of(truth)).mask("door")[410:630].sum(axis=1) >= 2).all()


@pytest.mark.parametrize("seed", range(4))
def test_on_noise_every_pixel_keeps_a_label_from_nearby(seed):
    random = np.random.default_rng(seed)
    logits = np.stack([cv2.resize(random.normal(size=(12, 24)).astype(np.float32), (128, 64)) for _ in range(13)])
    photo = cv2.resize(random.integers(0, 255, (40, 80, 3), np.uint8), (512, 256), interpolation=cv2.INTER_NEAREST)
    result = segmentation(logits=logits, photo=photo)
    assert result.labels.max() < 13
    for label in range(13):
        near = cv2.dilate((logits.argmax(0) == label).view(np.uint8), np.ones((11, 11), np.uint8))
        near[:4] = near[-4:] = near[:, :2] = near[:, -2:] = 1
        # Towards the poles, the same angle spans more columns.
        assert near.repeat(4, 0).repeat(4, 1)[48:-48][result.labels[48:-48] == label].all()
    assert sum(summary.pixels for summary in result.class_summaries) == 256 * 512
