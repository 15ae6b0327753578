import io

import cv2
import numpy as np
import pytest
from PIL import Image

from outputs.results import box, opened, segmentation
from panoseg import InputError
from panoseg.geometry.sphere import rays
from panoseg.inputs import Placement, read_panorama
from panoseg.options import Options
from panoseg.outputs import has_classes, render

CLASSES = ("wall", "person", "Fire Door")


def degrees_from(yaw, pitch, size):
    yaw, pitch = np.radians([yaw, pitch])
    centre = np.float32([np.cos(pitch) * np.sin(yaw), np.cos(pitch) * np.cos(yaw), np.sin(pitch)])
    return np.degrees(np.arccos((rays(size).numpy() @ centre).clip(-1, 1)))


def with_person(person, **keywords):
    return segmentation(person.astype(int), classes=CLASSES, **keywords)


def written(result, format, **options):
    return np.array(opened(render(result, format, **options)))


def test_a_mask_is_grey_with_the_chosen_classes_white():
    labels = box(10, 30, 10, 30, (64, 128)) + 2 * box(10, 30, -9, 5, (64, 128))
    result = segmentation(labels, classes=CLASSES, placement=(200, 400))
    image = opened(render(result, "mask", classes="PERSON , firedoor"))
    assert (image.mode, image.text) == ("L", {"Software": "panoseg mask"})
    np.testing.assert_array_equal(image, 255 * (result.labels > 0))
    np.testing.assert_array_equal(result.mask("fire  door"), result.labels == 2)
    np.testing.assert_array_equal(written(result, "mask", classes="person", invert=True), 255 * (result.labels != 1))


def test_an_unknown_class_is_refused_with_the_names_that_exist():
    result = with_person(np.zeros((64, 128)))
    for ask in (lambda: result.mask("cat"), lambda: render(result, "mask", classes="wall,cat")):
        with pytest.raises(InputError, match=r"'cat'.*wall, person, Fire Door"):
            ask()


def test_a_model_without_people_never_gives_an_unblurred_photo():
    result = segmentation(np.zeros((64, 128), int))
    with pytest.raises(InputError, match="no class 'person'"):
        render(result, "blur")
    assert not has_classes(Options(format="blur"), result.classes)
    assert has_classes(Options(format="blur"), CLASSES)


@pytest.mark.parametrize(
    ("yaw", "pitch", "grow", "height"), [(0, 0, 1, 1200), (174, 20, 3, 256), (-60, -83, 4, 512), (-170, 55, 45, 512)]
)
def test_growing_is_by_angle_across_the_seam_and_over_the_pole(yaw, pitch, grow, height):
    size = (height, 2 * height)
    result = with_person(degrees_from(yaw, pitch, (256, 512)) < 5, placement=size)
    mask, beyond = written(result, "mask", classes="person", grow=grow), degrees_from(yaw, pitch, size) - 5 - grow
    assert set(np.unique(mask)) == {0, 255}
    assert mask[beyond < -0.5].all()
    assert not mask[beyond > 0.7 + grow / 25].any()


def test_a_partial_panorama_does_not_grow_round_its_edges():
    result = with_person(box(20, 40, 32, 36, (64, 128)), placement=Placement((128, 128), (0.25, 0, 0.75, 1)))
    mask = written(result, "mask", classes="person", grow=10, soft=True)
    assert mask[60, :14].all()
    assert not mask[:, 64:].any()


def test_a_grown_mask_takes_in_what_may_be_a_person():
    logits = np.zeros((3, 64, 128), np.float32)
    logits[0] = np.where(box(20, 30, 20, 30, (64, 128)), 1, 6)
    result = segmentation(logits=logits, classes=CLASSES)
    assert written(result, "mask", classes="person", grow=1)[20:30, 20:30].all()
    assert not written(result, "mask", classes="person").any()
    assert not written(result, "mask", classes="fire door", grow=1).any()


def test_growing_nothing_gives_nothing():
    assert not written(with_person(np.zeros((64, 128))), "mask", classes="person", grow=45).any()


def test_a_soft_mask_is_grey_only_at_its_edges_and_also_at_the_seam():
    result = with_person(box(100, 200, 0, 100))
    soft = written(result, "mask", classes="person", soft=True)
    np.testing.assert_array_equal((soft > 0) & (soft < 255), box(99, 201, -1, 101) & ~box(101, 199, 1, 99))


def noisy_photo(height=512):
    """Contrast at every scale up to a few degrees."""
    random = np.random.default_rng(0)
    layers = [random.uniform(0, 85, (rows, 2 * rows)) for rows in (32, 128, height)]
    grey = sum(cv2.resize(layer, (2 * height, height), interpolation=cv2.INTER_NEAREST) for layer in layers)
    return np.dstack([grey, grey, 255 - grey]).astype(np.uint8)


@pytest.mark.parametrize(("yaw", "pitch", "radius"), [(180, 0, 4), (30, 10, 35), (0, -90, 30)])
def test_a_blur_removes_detail_in_proportion_to_the_person_and_with_a_margin(yaw, pitch, radius):
    photo, away = noisy_photo(), degrees_from(yaw, pitch, (512, 1024))
    blurred = written(with_person(away < radius, photo=photo), "blur")[..., 0].astype(np.float32)

    def detail(grey):
        """The contrast between points a quarter of the person's radius apart."""
        step = round(radius / 4 / 180 * 512)
        return np.abs(grey[step:] - grey[:-step])[((away < radius + 1)[step:]) & (away < radius + 1)[:-step]].mean()

    assert detail(blurred) < 0.12 * detail(photo[..., 0].astype(np.float32))
    untouched = written(with_person(away < 0, photo=photo), "blur")[..., 0]
    assert np.abs(untouched - photo[..., 0].astype(int)).mean() < 15
    assert np.abs(blurred - untouched)[away > radius + 9].max() == 0
    if pitch == -90:
        assert blurred[-3:].std() < 1.5


def test_a_blur_covers_what_may_be_a_person():
    logits = np.zeros((3, 512, 1024), np.float32)
    logits[0] = np.where(box(200, 300, 200, 300), 2.8, 6)
    result = segmentation(logits=logits, classes=CLASSES, photo=noisy_photo())
    assert not result.mask("person").any()
    assert np.abs(np.diff(written(result, "blur")[200:300, 200:300, 0].astype(int))).mean() < 1


@pytest.mark.parametrize(
    "placement",
    [Placement((128, 256)), Placement((64, 128), (0.75, 0.125, 1.25, 0.625), 12.5, -3, "tags", heading=270.5)],
    ids=["whole", "partial and tilted"],
)
def test_a_blur_is_still_a_panorama_and_holds_no_other_metadata(placement):
    exif, photo = Image.Exif(), io.BytesIO()
    exif[0x8825] = {18: "Secret"}
    Image.fromarray(noisy_photo(128)).save(photo, "JPEG", exif=exif, comment="Secret", xmp=b"<x>Secret</x>")
    file = render(with_person(box(20, 40, -5, 5, (64, 128)), photo=photo.getvalue(), placement=placement), "blur")
    assert b"Secret" not in file
    assert [marker for marker, _ in opened(file).applist] == ["APP0", "APP1"]
    assert b'GPano:ProjectionType="equirectangular"' in opened(file).info["xmp"]
    assert read_panorama(file, size=(64, 128)).placement == placement
