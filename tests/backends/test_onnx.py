from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import panoseg
from panoseg import cache
from panoseg.backends import export as exporting
from panoseg.backends.export import export
from panoseg.backends.onnx import open_export
from panoseg.backends.runtime import Runtime
from panoseg.networks.encoders import ENCODERS


def assert_same_answers(model, exported, room, modalities):
    """On batches of one and of three, neither of which the export was traced with."""
    uploads = [room / name for name in ("rgb.png", "depth_mm.png", "normals.png")[:modalities]]
    eager = panoseg.load(model, device="cpu", precision="fp32")
    assert (exported.backend, exported.classes, exported.licence) == ("onnx", eager.classes, eager.licence)
    job = eager.prepare(*uploads, pose=(0, 0))
    jobs = [replace(job, images=job.images.roll(turn, -1)) for turn in (0, 20, 50)]
    for batch in (jobs[:1], jobs):
        for ours, expected in zip(exported.predict(batch), eager.predict(batch), strict=True):
            np.testing.assert_allclose(ours.result.logits, expected.result.logits, atol=2e-3)
            assert ours.result.outdoors == pytest.approx(expected.result.outdoors, abs=0.01)


@pytest.fixture
def short_encoder(tmp_path, monkeypatch):
    """DINOv2-small's first four blocks trace in a third of the time. They must stay out of the caches of all twelve."""
    monkeypatch.setenv("PANOSEG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("panoseg.backends.pytorch._encoders", {})
    monkeypatch.setitem(ENCODERS, "dinov2-small", replace(ENCODERS["dinov2-small"], blocks=4))


def test_the_back_end_shares_its_encoder_and_exports_again_only_if_it_must(
    tiny_bundled_checkpoint, short_encoder, room, monkeypatch
):
    # A graph has no bfloat16, so PyTorch goes without it too.
    monkeypatch.setattr("panoseg.backends.runtime._native_dtype", lambda _: torch.float32)
    first, eager = (panoseg.load(tiny_bundled_checkpoint, device="cpu", backend=name) for name in ("onnx", "torch"))
    assert first.precision == eager.precision
    for uploads in ([room / "rgb.png"], [room / "rgb.png", room / "depth_mm.png"]):
        ours, expected = (np.exp(segmenter.segment(*uploads, pose=(0, 0)).logits) for segmenter in (first, eager))
        assert np.abs(ours - expected).mean() < 0.002 < expected.std(axis=(1, 2)).min()

    def refuse(*_):
        raise RuntimeError("exported again")

    monkeypatch.setattr(exporting, "_trace", refuse)
    second = panoseg.load(tiny_bundled_checkpoint, device="cpu", backend="onnx")
    assert first._heads[1]().encoder == second._heads[1]().encoder
    with monkeypatch.context() as edited:
        edited.setattr(cache, "code_key", lambda: "other code")
        with pytest.raises(RuntimeError, match="exported again"):
            panoseg.load(tiny_bundled_checkpoint, device="cpu", backend="onnx")
    next(cache.folder().glob("onnx-tiny*/1.onnx")).write_bytes(b"damaged")
    with pytest.raises(RuntimeError, match="exported again"):
        panoseg.load(tiny_bundled_checkpoint, device="cpu", backend="onnx")


def test_a_whole_export_takes_any_modalities_and_suits_any_machine(
    tiny_bundled_checkpoint, short_encoder, room, tmp_path
):
    export(tiny_bundled_checkpoint, tmp_path / "export")
    for modalities in (1, 2):
        assert_same_answers(tiny_bundled_checkpoint, panoseg.load(tmp_path / "export", device="cpu"), room, modalities)

    path = tmp_path / "export" / "model.onnx"
    graph = onnx.load(path, load_external_data=False).graph
    assert [value.name for value in (*graph.input, *graph.output)] == ["images", "logits", "outdoor_cells"]
    assert "Col2Im" not in {node.op_type for node in graph.node}  # It has no CUDA kernel.
    for package in (panoseg, torch):
        assert bytes(Path(package.__file__).parent) not in path.read_bytes()


def test_a_decoder_export_runs_behind_pytorchs_encoder(tiny_depth_checkpoint, room, tmp_path):
    export(tiny_depth_checkpoint, tmp_path, part="decoder")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "model.onnx.data", "panoseg.json"]
    assert (tmp_path / "model.onnx.data").stat().st_size < 2 * tiny_depth_checkpoint.stat().st_size
    assert_same_answers(tiny_depth_checkpoint, panoseg.load(tmp_path, device="cpu", precision="fp32"), room, 3)

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        with pytest.raises(panoseg.DeviceError, match="onnx-gpu"):
            open_export(tmp_path, Runtime(torch.device("cuda:0"), torch.float32, exact=True))


def test_rel_sf4pass_exports_whole(tiny_rel_checkpoint, room, tmp_path):
    with pytest.raises(panoseg.ModelError, match="export it whole"):
        export(tiny_rel_checkpoint, tmp_path / "export", part="decoder")
    export(tiny_rel_checkpoint, tmp_path / "export")
    assert_same_answers(tiny_rel_checkpoint, panoseg.load(tmp_path / "export", device="cpu"), room, 2)
