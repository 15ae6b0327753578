import subprocess
import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from PIL import Image

import panoseg
from panoseg import checkpoint
from panoseg.backends.pytorch import TorchBackend


def test_paths_bytes_images_and_arrays_give_one_answer(tiny_segmenter, room):
    path = room / "rgb.png"
    expected = tiny_segmenter.segment(path)
    assert (expected.labels.shape, expected.labels.dtype) == ((512, 1024), np.uint8)
    assert (expected.logits.shape, expected.logits.dtype) == ((13, 64, 128), np.float32)
    with Image.open(path) as image:
        for source in (str(path), path.read_bytes(), image, np.array(image)):
            assert np.array_equal(tiny_segmenter.segment(source).logits, expected.logits)


def test_a_batch_gives_each_panorama_its_own_answer(tiny_checkpoint):
    segmenter = panoseg.load(tiny_checkpoint, precision="fp32")
    photos = np.random.default_rng(0).integers(256, size=(3, 64, 128, 3), dtype=np.uint8)
    together = segmenter.predict([segmenter.prepare(photo) for photo in photos])
    for photo, prediction in zip(photos, together, strict=True):
        np.testing.assert_allclose(prediction.result.logits, segmenter.segment(photo).logits, atol=1e-4)


def test_an_rgb_model_says_what_it_left_unused(tiny_segmenter, room):
    result = tiny_segmenter.segment(room / "rgb.png", room / "depth_mm.png", room / "normals.png")
    assert result.modalities == ("rgb",)
    assert [warning.split()[0] for warning in result.input_warnings] == ["depth", "normals"]


def test_a_model_that_needs_more_names_the_field(tiny_depth_checkpoint, room, tmp_path):
    found = checkpoint.read(tiny_depth_checkpoint)
    checkpoint.write(replace(found, config=replace(found.config, normal_axes="unknown")), tmp_path / "m.safetensors")
    segmenter = panoseg.load(tmp_path / "m.safetensors")
    for uploads, field in [((), "depth"), ((room / "depth_mm.png",), "normals")]:
        with pytest.raises(panoseg.InputError) as refusal:
            segmenter.segment(room / "rgb.png", *uploads)
        assert refusal.value.field == field


def test_a_model_that_learnt_from_panosegs_normals_takes_them_from_depth(tiny_depth_checkpoint, room):
    segmenter, uploads = panoseg.load(tiny_depth_checkpoint), (room / "rgb.png", room / "depth_mm.png")
    derived, given = segmenter.prepare(*uploads), segmenter.prepare(*uploads, room / "normals.png")
    assert (derived.images[2] - given.images[2]).abs().median() < 3
    assert segmenter.segment(*uploads).modalities == ("rgb", "depth")


@pytest.mark.parametrize("model", ["tiny_rel_checkpoint", "tiny_sided_checkpoint"])
def test_a_model_that_levels_depth_warns_when_it_cannot(model, room, request):
    segmenter = panoseg.load(request.getfixturevalue(model))
    assert segmenter.segment(room / "rgb.png", room / "depth_mm.png").input_warnings == ()
    only_floor = np.array(Image.open(room / "depth_mm.png"))
    only_floor[:420] = 0
    [warning] = segmenter.segment(room / "rgb.png", only_floor, depth_unit="mm").input_warnings
    assert "gravity" in warning


def test_a_cpu_warms_a_head_with_optional_depth_once(tiny_sided_checkpoint):
    segmenter = panoseg.load(tiny_sided_checkpoint, device="cpu")
    with patch.object(TorchBackend, "warm_up") as warm_up:
        segmenter.warm_up()
    assert [call.args[0].shape[1] for call in warm_up.call_args_list] == [3]


def test_logits_that_are_not_finite_are_an_error(tiny_checkpoint, tmp_path, room):
    broken = checkpoint.read(tiny_checkpoint)
    broken.state["classifier.bias"] = torch.full((13,), torch.nan)
    checkpoint.write(broken, tmp_path / "broken.safetensors")
    with pytest.raises(panoseg.InferenceError, match="not finite"):
        panoseg.load(tmp_path / "broken.safetensors").segment(room / "rgb.png")


@pytest.mark.parametrize(
    "option", [{"device": "cuda:63"}, {"device": "tpu"}, {"precision": "int4"}, {"backend": "jax"}]
)
def test_an_option_that_cannot_work_is_named(tiny_checkpoint, option):
    with pytest.raises(panoseg.DeviceError, match=next(iter(option.values()))):
        panoseg.load(tiny_checkpoint, **option)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_stays_close_to_exact(tiny_checkpoint, room, precision):
    half, exact = (panoseg.load(tiny_checkpoint, precision=p).segment(room / "rgb.png") for p in (precision, "fp32"))
    assert 0 < np.linalg.norm(half.logits - exact.logits) / np.linalg.norm(exact.logits) < 0.02


def test_importing_panoseg_loads_no_torch():
    subprocess.run([sys.executable, "-c", "import panoseg, sys; assert 'torch' not in sys.modules"], check=True)
