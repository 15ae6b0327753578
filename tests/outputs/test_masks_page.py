"""The commands of docs/masks.md as they stand, with a tiny model whose classes are renamed, and COLMAP on the masks."""

import copy
import re
import shlex
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from PIL import Image
from typer.testing import CliRunner

from panoseg.catalog import BUNDLED
from panoseg_service.cli import app
from panoseg_service.settings import ModelSettings

PAGE = Path(__file__).parents[2] / "docs" / "masks.md"


@pytest.fixture(scope="module")
def folder(tiny_segmenter, tmp_path_factory):
    folder, segmenter = tmp_path_factory.mktemp("masks"), copy.copy(tiny_segmenter)
    (folder / "photos").mkdir()
    with Image.open(BUNDLED / "sample.jpg") as sample:
        sample.reduce(4).save(folder / "photos" / "hall.jpg")
    # The tripod is the commonest class, so that there is something to mask.
    counts = np.bincount(tiny_segmenter.segment(folder / "photos" / "hall.jpg").labels.ravel(), minlength=13)
    names = ("tripod", *map(str, range(9)), "person", "screen", "picture")
    segmenter.classes = tuple(names[rank] for rank in np.argsort(np.argsort(-counts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(ModelSettings, "load", lambda *_, **__: segmenter)
        for command in re.findall(r"^panoseg (.*)", PAGE.read_text(), re.MULTILINE):
            outcome = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
            assert outcome.exit_code == 0, outcome.output
    return folder


def pixels(path):
    with Image.open(path) as image:
        return np.array(image, int)


def test_colmap_finds_no_keypoint_on_a_masked_pixel(folder):
    def mask_at_keypoints(database, **masks):
        reader, extraction = pycolmap.ImageReaderOptions(**masks), pycolmap.FeatureExtractionOptions(num_threads=1)
        pycolmap.extract_features(database, folder / "photos", reader_options=reader, extraction_options=extraction)
        with pycolmap.Database.open(database) as opened:
            x, y = opened.read_keypoints(1)[:, :2].astype(int).T
        return pixels(folder / "masks" / "hall.jpg.png")[y, x]

    unmasked = mask_at_keypoints(folder / "plain.db")
    masked = mask_at_keypoints(folder / "masked.db", mask_path=str(folder / "masks"))
    assert np.sum(unmasked == 0) > 20
    assert masked.all()
    assert len(masked) == np.count_nonzero(unmasked) > 20


@pytest.mark.parametrize("out", ["public", "stricter"])
def test_the_blurred_photos_are_at_full_size_and_have_lost_detail(folder, out):
    photo, blurred = pixels(folder / "photos" / "hall.jpg"), pixels(folder / out / "hall.jpg.blur.jpg")
    assert blurred.shape == photo.shape
    assert np.abs(np.diff(blurred, axis=1)).mean() < 0.8 * np.abs(np.diff(photo, axis=1)).mean()
