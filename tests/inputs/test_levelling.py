"""Finding up from the picture. The bundled guess was trained on real photos only, so the sample is new to it."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inputs.saving import RGB, SAMPLE, SAMPLE_MM, difference, gpano, read, tagged
from panoseg.geometry.sphere import rotate, rotation
from panoseg.inputs.levelling import bundled_finder
from panoseg.inputs.levelling.lines import find_edges, fit_up
from panoseg_training.levelling.fit import Examples, fit
from panoseg_training.levelling.views import tilted_views
from panoseg_training.render.files import render_rooms

SIZE = SAMPLE_MM.shape


def held(image, pose, mode="bilinear"):
    planes = torch.from_numpy(np.atleast_3d(image)).movedim(-1, 0)
    return rotate(planes, pose, mode).movedim(0, -1).contiguous().numpy().reshape(image.shape)


def degrees_between(first, second):
    return np.degrees(np.arccos(min(1, float(np.asarray(first) @ np.asarray(second)))))


@pytest.mark.parametrize("pose", [(0, 180), (30, 0), (0, 90), (-65, -130), (5, -5)])
def test_a_tilted_photo_is_levelled_with_its_depth(pose):
    truth = rotation(0, *pose)
    depth = held(SAMPLE_MM.astype(np.float32) / 1000, truth, "nearest")
    panorama = read(held(SAMPLE, truth), depth, size=SIZE, find_pose=bundled_finder())
    assert panorama.placement.pose_source == "picture"
    assert degrees_between(panorama.placement.rotation[2], truth[2]) < 1
    assert difference(panorama.rgb, SAMPLE) < 6
    assert np.median(np.abs(panorama.depth - SAMPLE_MM / 1000)) < 0.02


def test_a_level_corridor_whose_brick_wall_could_be_a_floor_is_left_alone(tmp_path):
    [photo] = render_rooms(tmp_path, 1, seed=1030, size=(256, 512), samples=4, shaped=True)
    assert bundled_finder()(np.array(Image.open(photo)), None) is None


def blocks(seed):
    colours = np.random.default_rng(seed).integers(0, 256, (4, 8, 3), np.uint8)
    return colours.repeat(16, 0).repeat(16, 1)


@pytest.mark.parametrize(
    "photo",
    [SAMPLE, held(SAMPLE, rotation(0, 2, 2)), RGB, np.zeros_like(RGB), blocks(0), blocks(1), blocks(2)],
    ids=["level", "on a tripod that leans", "flat colours", "black", "blocks 0", "blocks 1", "blocks 2"],
)
def test_a_level_photo_or_a_pattern_stays_untouched(photo):
    panorama = read(photo, size=SIZE, find_pose=bundled_finder())
    assert panorama.placement.pose_source is None
    assert np.array_equal(panorama.rgb, read(photo, size=SIZE).rgb)


def test_a_scanner_that_hung_upside_down_is_levelled_with_its_padding():
    padded = np.pad(SAMPLE[:214], ((0, 42), (0, 0), (0, 0)))[::-1, ::-1]
    panorama = read(padded, size=SIZE, find_pose=bundled_finder())
    assert panorama.seen[:210].all()
    assert not panorama.seen[218:].any()


def test_the_picture_is_asked_only_when_nothing_else_gives_a_pose():
    def leaning(rgb, seen):
        return 20, 0

    assert read(find_pose=leaning).placement.pitch == 20
    assert not read(find_pose=leaning, pose="0,0").placement.tilted
    assert not read(tagged(RGB, gpano(PosePitchDegrees=0, PoseRollDegrees=0)), find_pose=leaning).placement.tilted


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 359), st.integers(-90, 90), st.integers(-180, 180), st.integers(-15, 15), st.integers(-15, 15))
def test_the_lines_give_up_to_a_degree_from_a_rough_guess(yaw, pitch, roll, pitch_error, roll_error):
    truth = rotation(yaw, pitch, roll)
    edges = find_edges(held(cv2.cvtColor(SAMPLE, cv2.COLOR_RGB2GRAY), truth), None)
    guess = (rotation(0, pitch_error, roll_error) @ truth)[2].numpy()
    assert degrees_between(fit_up(edges, guess, 30).up, truth[2]) < 1


def test_training_learns_up_in_views_that_it_has_not_seen():
    """The features stand in for an encoder's: each patch's colour, in a sphere that is white above and black below."""
    sky = np.repeat(np.uint8([255, 0]), 16 * 64 * 3).reshape(32, 64, 3)
    views, ups = map(np.array, zip(*tilted_views(sky, (8, 16), 72, np.random.default_rng(0)), strict=True))
    features, ups = torch.from_numpy(views).repeat(1, 1, 1, 256).float(), torch.from_numpy(ups)
    guess = fit(Examples(features[None, :64], ups[None, :64]), epochs=8)(features[64:]).up
    assert torch.cosine_similarity(guess, ups[64:]).min() > 0.9


def test_a_segmenter_turns_the_labels_back(tiny_segmenter):
    level, upside_down = (tiny_segmenter.segment(photo) for photo in (SAMPLE, SAMPLE[::-1, ::-1]))
    assert np.mean(upside_down.labels[::-1, ::-1] == level.labels) > 0.85
