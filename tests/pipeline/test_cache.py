import os
import subprocess
import sys
import time

import pytest
import torch

from panoseg import cache

WEIGHTS = {"weight": torch.arange(1000.0)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PANOSEG_CACHE", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(file.read_bytes()[:1000]),
        lambda file: file.write_bytes(file.read_bytes()[:-100] + bytes(100)),
        lambda file: file.write_bytes(b""),
    ],
    ids=["cut off", "other values", "empty"],
)
def test_a_damaged_entry_is_named_and_made_again(folder, damage, caplog):
    cache.tensors("toy", "", lambda: WEIGHTS)
    [file] = folder.iterdir()
    damage(file)
    torch.testing.assert_close(cache.tensors("toy", "", lambda: WEIGHTS), WEIGHTS)
    assert f"{file} is damaged" in caplog.text
    torch.testing.assert_close(cache.tensors("toy", "", lambda: pytest.fail("it was not kept")), WEIGHTS)


def test_stale_entries_go_and_the_users_own_files_stay(folder):
    def write(path):
        path.mkdir()
        (path / "file").write_text("")

    (folder / "holiday").mkdir()
    unused, used = cache.entry("unused", "", write), cache.entry("used", "", write)
    for path in (folder / "holiday", unused, used):
        os.utime(path, (0, 0))
    cache.entry("used", "", write)
    versions = []
    for version in range(4):
        versions.append(cache.entry("toy", str(version), write))
        os.utime(versions[-1], (time.time() - 10 + version,) * 2)
    assert set(folder.iterdir()) == {folder / "holiday", used, *versions[-2:]}


def test_a_cache_that_cannot_be_written_only_costs_time(folder, monkeypatch, caplog):
    (folder / "file").write_text("")
    monkeypatch.setenv("PANOSEG_CACHE", str(folder / "file"))
    assert cache.tensors("toy", "", lambda: WEIGHTS) is WEIGHTS
    assert "PANOSEG_CACHE" in caplog.text


def test_an_edit_to_the_library_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "cache.py"))
    (tmp_path / "networks").mkdir()
    keys = set()
    for code in ("x = 1", "x = 2", "x = 1"):
        (tmp_path / "networks" / "layers.py").write_text(code)
        keys.add(cache.code_key())
    assert len(keys) == 2


def test_a_second_start_on_a_cpu_imports_neither_the_compiler_nor_the_hub(tiny_segmenter, tiny_checkpoint, room):
    request = f"panoseg.load({str(tiny_checkpoint)!r}, device='cpu').segment({str(room / 'rgb.png')!r})"
    tiny_segmenter.segment(room / "rgb.png")
    program = f"import panoseg, sys; {request}; print(*sys.modules)"
    imported = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"torch._dynamo", "huggingface_hub.file_download"} & set(imported)
