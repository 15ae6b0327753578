import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from panoseg.options import Options
from panoseg.segmenter import Segmenter
from panoseg_service.cli import app
from panoseg_service.folder import run
from panoseg_service.settings import ModelSettings
from serving import EVERY_OPTION

NAMES = ["a.jpg", "a.png", "up/b.jpg"]


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch, room):
    """Three views of the room in `in`, with depth for two of their names in `depth`."""
    monkeypatch.chdir(tmp_path)
    for folder in ("in/up", "depth/up"):
        Path(folder).mkdir(parents=True)
    with Image.open(room / "rgb.png") as rgb, Image.open(room / "depth_mm.png") as depth:
        small = np.array(rgb.resize((256, 128)))
        for index, name in enumerate(NAMES):
            Image.fromarray(np.roll(small, 70 * index, axis=1)).save(Path("in", name))
        depth.resize((256, 128), Image.Resampling.NEAREST).save("depth/a.png")


@pytest.fixture
def segment(tiny_checkpoint, tiny_segmenter, monkeypatch):
    """Runs the command, on a model that is loaded once for all tests."""
    monkeypatch.setattr(ModelSettings, "load", lambda *_, **__: tiny_segmenter)

    def invoke(*arguments, status=0):
        defaults = ["--model", str(tiny_checkpoint), "--out", "out", "--format", "png"]
        outcome = CliRunner().invoke(app, ["segment", *defaults, *arguments], catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome.output

    return invoke


def results(folder="out"):
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in files if ".panoseg" not in path.parts)


def labels(path):
    with Image.open(path) as image:
        return np.array(image)


def test_the_real_command_mirrors_a_folder_and_outlives_a_bad_file(tiny_checkpoint, tiny_segmenter):
    Path("in/[red]cut\x1b[2J.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:900])
    arguments = ["segment", "in", "--out", "out", "--format", "png", "--model", tiny_checkpoint, "--device", "cpu"]
    child = subprocess.run([sys.executable, "-m", "panoseg_service", *arguments], capture_output=True, text=True)
    assert child.returncode == 1
    assert r"Failed [red]cut\x1b[2J.jpg: rgb: the file is cut off" in child.stderr
    assert "4/4" in child.stderr
    assert "3 labelled, 0 already done, 1 failed" in child.stderr
    assert results() == [f"{name}.png" for name in NAMES]
    expected = [tiny_segmenter.segment(Path("in", name)).labels for name in NAMES]
    for name in NAMES:
        agreement = [np.mean(labels(f"out/{name}.png") == one) for one in expected]
        assert agreement.pop(NAMES.index(name)) > 0.99 > max(agreement)


def test_every_option_has_a_flag(segment, tiny_checkpoint, monkeypatch):
    received, flags = [], []
    monkeypatch.setattr(run, "run", lambda items, out, options, *rest: received.append(options))
    for name, value in EVERY_OPTION.items():
        flags.append(f"--{name.replace('_', '-')}")
        flags += [] if value is True else [",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
    segment("in", *flags)
    assert received == [Options(model=str(tiny_checkpoint), format="png", **EVERY_OPTION)]
    assert "--camera-height" in segment("in", "--camera-height", "150", status=2)


def test_a_rerun_redoes_only_what_changed(segment, tiny_checkpoint, monkeypatch):
    segment("in")
    shutil.copy("in/up/b.jpg", "in/a.jpg")
    Path("out/a.png.png").unlink()
    assert "2 labelled, 1 already done" in segment("in")
    assert np.mean(labels("out/a.jpg.png") == labels("out/up/b.jpg.png")) > 0.99

    monkeypatch.setattr(ModelSettings, "load", None)
    assert "0 labelled, 3 already done" in segment("in")


def test_other_options_inputs_or_weights_are_not_done(segment, tiny_checkpoint):
    options = ["in/a.jpg", "--model", shutil.copy(tiny_checkpoint, "model.safetensors")]
    for change in ([], ["--max-width", "64"], ["--depth", "depth"], ["--depth-unit", "cm"], ["--precision", "fp32"]):
        options += change
        assert "1 labelled" in segment(*options)
        assert "1 already done" in segment(*options)
    assert labels("out/a.jpg.png").shape == (32, 64)
    for changed in ("model.safetensors", "depth/a.png"):
        os.utime(changed, (0, 0))
        assert "1 labelled" in segment(*options)


@pytest.mark.parametrize("out", ["in", "in/results", "."])
def test_results_are_never_read_as_photos(segment, out):
    segment("in", "--out", out)
    assert "0 labelled, 3 already done" in segment("in", "--out", out)
    assert "3 labelled, 0 already done" in segment("in", "--out", "elsewhere")


def test_nothing_but_a_photos_own_result_is_overwritten(segment):
    shutil.copytree("in", "other")
    segment("in/a.jpg")
    Path("out/a.png.png").write_text("the user's own")
    before = Path("out/a.jpg.png").stat()
    output = segment("other", status=1)
    assert "result of another photo" in output
    assert "is not a result" in output
    assert Path("out/a.jpg.png").stat().st_mtime_ns == before.st_mtime_ns
    assert Path("out/a.png.png").read_text() == "the user's own"


def test_a_failed_write_leaves_the_old_result_and_is_not_done(segment, monkeypatch):
    segment("in/a.jpg")
    old, write_bytes = Path("out/a.jpg.png").read_bytes(), Path.write_bytes

    def full_disk(path, content):
        write_bytes(path, content[:50] if path.suffix == ".png" else content)
        if path.suffix == ".png":
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full_disk)
        assert "No space left" in segment("in/a.jpg", "--max-width", "64", status=1)
    assert (results(), Path("out/a.jpg.png").read_bytes()) == (["a.jpg.png"], old)
    assert "1 labelled" in segment("in/a.jpg", "--max-width", "64")


def test_a_photo_that_does_not_fit_on_the_device_fails_alone(segment, tiny_segmenter, monkeypatch):
    doomed, predict = tiny_segmenter.prepare("in/a.png").panorama.rgb, Segmenter.predict

    def small_device(segmenter, batch):
        if len(batch) > 1 or np.array_equal(batch[0].panorama.rgb, doomed):
            raise torch.OutOfMemoryError("too much")
        return predict(segmenter, batch)

    monkeypatch.setattr(Segmenter, "predict", small_device)
    assert "Failed a.png: OutOfMemoryError: too much" in segment("in", status=1)
    assert results() == ["a.jpg.png", "up/b.jpg.png"]


def test_refinement_runs_to_its_end(segment, monkeypatch):
    def one_mask_of_everything(_, prediction):  # SAM itself is tested elsewhere, and takes a while.
        yield
        return replace(prediction.result, proposals=np.ones((1, 512, 1024), bool))

    monkeypatch.setattr(Segmenter, "refine", one_mask_of_everything)
    segment("in/a.jpg")
    assert len(np.unique(labels("out/a.jpg.png"))) > 1
    segment("in/a.jpg", "--refine")
    assert len(np.unique(labels("out/a.jpg.png"))) == 1


def test_coco_merges_old_and_new_results_and_drops_removed_photos(segment):
    segment("in", "--format", "coco")
    Path("in/a.png").rename("in/é.png")
    assert "1 labelled, 2 already done" in segment("in", "--format", "coco")
    merged = COCO("out/annotations/instances_default.json")
    assert sorted(image["file_name"] for image in merged.imgs.values()) == ["a.jpg", "up/b.jpg", "é.png"]
    for image in merged.imgs.values():
        own = json.loads(Path(f"out/{image['file_name']}.coco.json").read_bytes())
        assert len(merged.imgToAnns[image["id"]]) == len(own["annotations"]) > 0


def test_cvat_merges_the_set_whatever_the_names(segment):
    shutil.copy("in/a.jpg", os.fsdecode(b"in/<\xe9\x01>.jpg"))
    segment("in", "--format", "cvat")
    names = [image.get("name") for image in ElementTree.parse("out/annotations.xml").iter("image")]
    assert names == [r"<\udce9\x01>.jpg", *NAMES]
    assert "4 already done" in segment("in", "--format", "cvat")


def test_depth_gives_one_table_that_survives_a_rerun(segment):
    output = segment("in", "--depth", "depth", "--format", "json")
    assert "Warning for up/b.jpg: no depth file" in output
    assert "and 1 more: depth was used" in output
    table = Path("out/measurements.csv").read_text(encoding="utf-8-sig")
    assert {row[0] for row in list(csv.reader(table.splitlines()))[1:]} == {"a.jpg", "a.png"}
    assert json.loads(Path("out/a.jpg.json").read_bytes())["depth"]["unit"] == "mm"

    Path("out/measurements.csv").unlink()
    assert "3 already done" in segment("in", "--depth", "depth", "--format", "json")
    assert Path("out/measurements.csv").read_text(encoding="utf-8-sig") == table


def test_a_point_cloud_fails_only_the_photos_without_depth(segment):
    assert "Failed up/b.jpg: depth" in segment("in", "--depth", "depth", "--format", "ply", status=1)
    assert results() == ["a.jpg.ply", "a.png.ply", "measurements.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jpg"], "No such file"),
        (["in", "--depth-unit", "furlong"], "depth_unit: 'furlong' is not a unit"),
        (["in", "--model", "./absent.safetensors"], "no file or folder"),
        (["in", "--out", "in/a.jpg/results"], "Not a directory"),
    ],
)
def test_mistakes_are_reported_before_a_model_loads(segment, monkeypatch, arguments, message):
    monkeypatch.setattr(ModelSettings, "load", None)
    assert message in segment(*arguments, status=1)
    assert not Path("out").exists()
