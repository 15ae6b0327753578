from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

import panoseg
from panoseg.backends import loading
from panoseg.backends.export import export
from panoseg.backends.onnx import OnnxBackend
from panoseg.backends.runtime import Runtime


def assert_same_answers(model, exported, room, modalities):
    """On batches of one and of three, neither of which the export was traced with."""
    uploads = [room / name for name in ("rgb.png", "depth_mm.png", "normals.png")[:modalities]]
    eager = panoseg.load(model, device="cpu", precision="fp32")
    assert (exported.backend, exported.classes, exported.licence) == ("onnx", eager.classes, eager.licence)
    job = eager.prepare(*uploads)
    jobs = [replace(job, images=job.images.roll(turn, -1)) for turn in (0, 20, 50)]
    for batch in (jobs[:1], jobs):
        for ours, expected in zip(exported.predict(batch), eager.predict(batch), strict=True):
            np.testing.assert_allclose(ours.result.logits, expected.result.logits, atol=2e-3)


def test_the_back_end_exports_once_for_any_number_of_modalities(tiny_sided_checkpoint, room, tmp_path, monkeypatch):
    monkeypatch.setenv("PANOSEG_CACHE", str(tmp_path))
    panoseg.load(tiny_sided_checkpoint, device="cpu", backend="onnx")
    monkeypatch.setattr(loading, "write_export", lambda *_: pytest.fail("exported twice"))
    exported = panoseg.load(tiny_sided_checkpoint, device="cpu", backend="onnx")
    for modalities in (1, 2, 3):
        assert_same_answers(tiny_sided_checkpoint, exported, room, modalities)


def test_a_decoder_export_runs_behind_pytorchs_encoder(tiny_depth_checkpoint, room, tmp_path):
    export(tiny_depth_checkpoint, tmp_path, part="decoder")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "model.onnx.data", "panoseg.json"]
    assert (tmp_path / "model.onnx.data").stat().st_size < 2 * tiny_depth_checkpoint.stat().st_size
    assert_same_answers(tiny_depth_checkpoint, panoseg.load(tmp_path, device="cpu", precision="fp32"), room, 3)

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        with pytest.raises(panoseg.DeviceError, match="onnx-gpu"):
            OnnxBackend(tmp_path, Runtime(torch.device("cuda:0"), torch.float32, exact=True))


def test_rel_sf4pass_exports_whole(tiny_rel_checkpoint, room, tmp_path):
    with pytest.raises(panoseg.ModelError, match="export it whole"):
        export(tiny_rel_checkpoint, tmp_path / "export", part="decoder")
    export(tiny_rel_checkpoint, tmp_path / "export")
    assert_same_answers(tiny_rel_checkpoint, panoseg.load(tmp_path / "export", device="cpu"), room, 2)
