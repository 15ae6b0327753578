from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from panoseg_service.cli import app
from panoseg_service.settings import ModelSettings


@pytest.fixture
def site(tmp_path, monkeypatch, room):
    """Three views of the room in `in`, with depth for two of their names in `depth`."""
    monkeypatch.chdir(tmp_path)
    for folder in ("in/up", "depth/up"):
        Path(folder).mkdir(parents=True)
    with Image.open(room / "rgb.png") as rgb, Image.open(room / "depth_mm.png") as depth:
        small = np.array(rgb.resize((256, 128)))
        for index, name in enumerate(["a.jpg", "a.png", "up/b.jpg"]):
            Image.fromarray(np.roll(small, 70 * index, axis=1)).save(Path("in", name))
        depth.resize((256, 128), Image.Resampling.NEAREST).save("depth/a.png")


@pytest.fixture
def segment(site, tiny_checkpoint, tiny_segmenter, monkeypatch):
    """Runs the command, on a model that is loaded once for all tests."""
    monkeypatch.setattr(ModelSettings, "load", lambda *_, **__: tiny_segmenter)

    def invoke(*arguments, status=0):
        defaults = ["--model", str(tiny_checkpoint), "--out", "out", "--format", "png"]
        outcome = CliRunner().invoke(app, ["segment", *defaults, *arguments], catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome.output

    return invoke
