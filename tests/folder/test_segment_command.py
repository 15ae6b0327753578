import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from panoseg import ModelError, Segmentation
from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.inputs import read_panorama
from panoseg.options import Options
from panoseg.segmenter import Segmenter
from panoseg_service.cli import app
from panoseg_service.folder import run
from panoseg_service.settings import ModelSettings
from serving import EVERY_OPTION

NAMES = ["a.jpg", "a.png", "up/b.jpg"]


def results(folder="out"):
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in files if ".panoseg" not in path.parts)


def table():
    return list(csv.DictReader(Path("out/measurements.csv").read_text(encoding="utf-8-sig").splitlines()))


def labels(path):
    with Image.open(path) as image:
        return np.array(image)


def test_the_real_command_mirrors_a_folder_and_outlives_a_bad_file(site, tiny_checkpoint, tiny_segmenter):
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
    monkeypatch.setattr(run.Run, "over", lambda run, items: received.append(run._options))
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
    assert names == ["<\ufffd\ufffd>.jpg", *NAMES]
    assert "4 already done" in segment("in", "--format", "cvat")


def test_depth_gives_one_table_that_survives_a_rerun(segment):
    shutil.copy("in/a.jpg", "in/a.png")  # The two share a depth map, which must show what they show.
    output = segment("in", "--depth", "depth", "--format", "json")
    assert "Warning for up/b.jpg: no depth file" in output
    assert "Warning for a.jpg and 1 more" in output
    rows = table()
    assert {row["photo"] for row in rows} == {"a.jpg", "a.png"}
    assert json.loads(Path("out/a.jpg.json").read_bytes())["depth"]["unit"] == "mm"

    Path("out/measurements.csv").unlink()
    assert "3 already done" in segment("in", "--depth", "depth", "--format", "json")
    assert table() == rows


@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_annotations_and_the_table_name_files_that_exist(segment, format):
    names = ["a\u00a0b.jpg", "c\u202fd.jpg", "e\u3000f.jpg"]
    for name in names:
        shutil.copy("in/a.jpg", Path("in", name))
    segment(*(f"in/{name}" for name in names), "--format", format, "--camera-height", "1,5", "--max-width", "32")
    if format == "coco":
        assert [image["file_name"] for image in COCO("out/annotations/instances_default.json").imgs.values()] == names
    else:
        assert [image.get("name") for image in ElementTree.parse("out/annotations.xml").iter("image")] == names
    assert {row["photo"] for row in table()} == set(names)


@pytest.fixture
def true_labels(room, monkeypatch):
    """Puts the room's true labels in place of the tiny network's, which show no room."""
    logits = 8 * np.moveaxis(np.eye(256, dtype=np.float32)[:, :13][labels(room / "labels.png")[::2, ::2]], -1, 0)

    def predict(segmenter, jobs):
        [job] = jobs
        panorama = read_panorama(room / "rgb.png", options=job.panorama.options, size=logits.shape[1:])
        return [SimpleNamespace(result=Segmentation(panorama, "true", STANFORD2D3DS_CLASSES, logits))]

    monkeypatch.setattr(Segmenter, "predict", predict)


def test_a_camera_height_gives_a_plan_and_the_rooms_rows_with_no_depth(segment, true_labels):
    segment("in/a.jpg", "--format", "plan", "--camera-height", "1.5")
    assert results() == ["a.jpg.plan.svg", "measurements.csv"]
    rows = {row["kind"]: row for row in table()}
    assert float(rows["room"]["floor_area_m2"]) == pytest.approx(35, rel=0.1)
    assert rows.keys() >= {"opening", "contents"}


@pytest.mark.parametrize("format", ["plan", "dxf"])
def test_a_photo_that_shows_no_room_fails_with_the_reason(segment, format):
    assert "no floor plan can be drawn, because" in segment(
        "in/a.jpg", "--format", format, "--camera-height", "1.5", status=1
    )
    assert results() == []


def test_masks_are_named_for_colmap_and_never_mistaken_for_labels(segment):
    segment("in")
    chosen = labels("out/up/b.jpg.png") == labels("out/up/b.jpg.png")[64, 128]
    name = STANFORD2D3DS_CLASSES[labels("out/up/b.jpg.png")[64, 128]]
    masks = ["in", "--format", "mask", "--classes", name.upper(), "--invert", "--grow", "1"]
    assert "a.jpg and 2 more: its png result had the same name" in segment(*masks)
    assert results() == [f"{name}.png" for name in NAMES]
    mask = labels("out/up/b.jpg.png")
    assert np.unique(mask).tolist() == [0, 255]
    assert not mask[chosen].any()
    assert "3 labelled" in segment("in")


def test_label_studio_gets_one_file_of_tasks_and_its_config(segment):
    for _ in range(2):  # The second run loads no model.
        segment("in", "--format", "label-studio", "--max-width", "64")
        assert len(json.loads(Path("out/label-studio.json").read_bytes())) == 3
        offered = {label.get("value") for label in ElementTree.parse("out/label-studio.xml").iter("Label")}
        assert offered == set(STANFORD2D3DS_CLASSES)
        Path("out/label-studio.xml").unlink()


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ([], "indoor"),
        (["--format", "blur"], "indoor-fine"),
        (["--classes", "door"], "indoor"),
        (["--classes", "door,bed"], "indoor-fine"),
    ],
)
def test_the_classes_choose_the_model(site, monkeypatch, arguments, model):
    def load(settings, name):
        raise ModelError(f"asked for {name}.")

    monkeypatch.setattr(ModelSettings, "load", load)
    assert f"asked for {model}." in CliRunner().invoke(app, ["segment", "in", "--out", "out", *arguments]).output


def test_an_unknown_class_ends_the_run_before_the_network(segment, monkeypatch):
    monkeypatch.setattr(Segmenter, "predict", None)
    assert segment("in", "--format", "blur", status=1).count("no class 'person'") == 1


def test_a_point_cloud_fails_only_the_photos_without_depth_of_their_own(segment):
    output = segment("in", "--depth", "depth", "--format", "ply", status=1)
    assert "Failed up/b.jpg: depth" in output
    assert "Failed a.png: depth" in output  # It is turned, and its depth map is not.
    assert results() == ["a.jpg.ply", "measurements.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jpg"], "No such file"),
        (["in", "--depth-unit", "furlong"], "depth_unit: 'furlong' is not a unit"),
        (["in", "--model", "./absent.safetensors"], "no file or folder"),
        (["in", "--model", "indoor", "--classes", "wall,unicorn"], "no class 'unicorn'"),
        (["in", "--model", "indoor", "--format", "plan"], "needs a scale"),
        (["in", "--out", "in/a.jpg/results"], "Not a directory"),
    ],
)
def test_mistakes_are_reported_before_a_model_loads(segment, monkeypatch, arguments, message):
    monkeypatch.setattr(ModelSettings, "load", None)
    assert message in segment(*arguments, status=1)
    assert not Path("out").exists()
