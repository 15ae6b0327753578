"""A run never replaces bytes that panoseg did not write, and never leaves a set smaller than its results."""

import json
import os
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

from panoseg.options import Options
from panoseg_service.folder import fingerprints, ledger
from panoseg_service.folder.discovery import find_items
from panoseg_service.folder.fingerprints import run_fingerprint
from panoseg_service.folder.report import Report
from panoseg_service.folder.run import Run
from panoseg_service.settings import ModelSettings

COCO_SET = Path("out/annotations/instances_default.json")
WITH_DEPTH = ["--depth", "depth", "--max-width", "32"]


def edit(path):
    Path(path).write_bytes(edited := Path(path).read_bytes() + b"\n")
    return edited


def images_in_set():
    return [image["file_name"] for image in json.loads(COCO_SET.read_bytes())["images"]]


def test_edited_sets_are_kept_and_fail_the_run_only_when_there_is_something_new(segment):
    command = ["in", "--format", "cvat", *WITH_DEPTH]
    segment(*command)
    edited = {path: edit(path) for path in (Path("out/annotations.xml"), Path("out/measurements.csv"))}
    assert segment(*command).count("Kept your changes") == 2

    Path("in/a.png").rename("in/a.webp")
    output = segment(*command, status=1)
    assert output.count("was changed after panoseg wrote it, so it was kept; move it away") == 2
    assert {path: path.read_bytes() for path in edited} == edited

    for path in edited:
        path.unlink()
    assert "0 labelled, 3 already done" in segment(*command)
    assert all(b"a.webp" in path.read_bytes() for path in edited)


def test_a_data_sets_own_annotations_are_kept(segment):
    COCO_SET.parent.mkdir(parents=True)
    COCO_SET.write_text("years of work")
    assert "so it was kept" in segment("in/a.jpg", "--format", "coco", status=1)
    assert COCO_SET.read_text() == "years of work"


def test_an_edited_result_is_kept(segment):
    segment("in/a.jpg")
    edited = edit("out/a.jpg.png")
    assert "1 already done" in segment("in/a.jpg")
    os.utime("in/a.jpg", (0, 0))
    assert "gave nothing new" in segment("in/a.jpg")
    assert "1 already done" in segment("in/a.jpg")
    for change in (["--max-width", "64"], ["--format", "mask", "--classes", "wall"]):
        assert "so it was kept" in segment("in/a.jpg", *change, status=1)
    assert Path("out/a.jpg.png").read_bytes() == edited


def test_a_rerun_on_one_photo_renews_its_result_and_keeps_the_set_whole(segment):
    segment("in", "--format", "coco", *WITH_DEPTH)
    table = Path("out/measurements.csv").read_bytes()
    segment("in/a.jpg", "--format", "coco", "--out", "out/another-set", "--max-width", "16")
    assert "1 labelled" in segment("in/up/b.jpg", "--format", "coco", "--max-width", "16")
    assert images_in_set() == ["a.jpg", "a.png", "up/b.jpg"]
    assert [image["width"] for image in json.loads(COCO_SET.read_bytes())["images"]] == [32, 32, 16]
    assert Path("out/measurements.csv").read_bytes() == table


@pytest.fixture
def old_results(site):
    """What release 0.1 wrote for `site` as coco and as cvat, with depth. It wrote each record after its result."""
    for name, text in json.loads(Path(__file__).with_name("release_0_1.json").read_text()).items():
        (path := Path("out", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.replace("SITE", Path.cwd().as_uri()).encode())
        os.utime(path, (0, 1000.01 if ".panoseg" in path.parts else 1000))


def test_the_last_releases_folder_is_brought_up_to_date(segment, old_results):
    for format in ("coco", "cvat"):
        assert "3 labelled" in segment("in", "--format", format, *WITH_DEPTH)
    assert "3 already done" in segment("in", "--format", "coco", *WITH_DEPTH)
    assert [image["width"] for image in json.loads(COCO_SET.read_bytes())["images"]] == [32] * 3


def test_edits_in_the_last_releases_folder_are_kept(segment, old_results):
    edited = {path: edit(path) for path in map(Path, ["out/a.jpg.coco.json", "out/measurements.csv", COCO_SET])}
    assert "2 labelled, 0 already done, 3 failed" in segment("in", "--format", "coco", *WITH_DEPTH, status=1)
    assert {path: path.read_bytes() for path in edited} == edited


def test_a_second_run_waits_for_the_first_and_does_not_mix_with_it(segment, tiny_checkpoint, monkeypatch):
    shutil.copytree("in", "other")
    waiting, out = threading.Semaphore(0), Path("out")
    monkeypatch.setattr(Report, "say", lambda _, line, style="": "Waiting" in line and waiting.release())

    def run(folder):
        options = Options(model=str(tiny_checkpoint), format="png")
        return Run(out, options, ModelSettings(), False).over(find_items([Path(folder)], None, None, out))

    with ThreadPoolExecutor() as pool:
        with FileLock("out/.panoseg/lock"):
            failures = pool.map(run, ["in", "other"])
            assert waiting.acquire(timeout=60)
            assert waiting.acquire(timeout=60)
            assert not list(out.glob("*.png"))
        assert sorted(failures) == [0, 3]


def test_a_folder_that_cannot_be_written_stops_the_run_before_the_model_loads(segment, monkeypatch):
    def read_only(dir):  # Permissions would not stop root, who runs CI.
        if dir.name == "up":
            raise PermissionError(13, "Permission denied")
        return tempfile.TemporaryFile(dir=dir)

    monkeypatch.setattr(ledger, "TemporaryFile", read_only)
    monkeypatch.setattr(ModelSettings, "load", None)
    assert "Permission denied" in segment("in", status=1)


def test_the_longest_name_that_has_room_for_a_result_works(segment):
    fits, too_long = (shutil.copy("in/a.jpg", f"in/{'n' * length}.jpg") for length in (247, 248))
    assert "1 labelled" in segment(fits)
    output = segment(fits, too_long, status=1)
    assert "0 labelled, 1 already done, 1 failed" in output
    assert "too long" in output


def test_results_follow_the_code(tiny_checkpoint, monkeypatch):
    keys = set()
    for code in ("a = 1", "a = 2", "a = 1"):
        monkeypatch.setattr(fingerprints, "code_key", code.strip)
        keys.add(run_fingerprint(str(tiny_checkpoint), Options(), ModelSettings()))
    assert len(keys) == 2
