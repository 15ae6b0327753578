import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import panoseg
from panoseg import checkpoint
from panoseg.networks.panosamic import released
from seeded import shapes


def test_a_checkpoint_comes_back_whole(tiny_checkpoint, tmp_path):
    first = checkpoint.read(tiny_checkpoint)
    first = replace(first, config=replace(first.config, depth_threshold_m=9.5), classes=tuple("äbcdefghijklm"))
    checkpoint.write(first, tmp_path / "copy.safetensors")
    second = checkpoint.read(tmp_path / "copy.safetensors")
    assert (second.config, second.classes, second.licence) == (first.config, first.classes, first.licence)
    torch.testing.assert_close(second.state, first.state, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("size", "modalities", "classes", "views", "encoder"),
    [("vit_b", 1, 13, 2, "sam-vit-base"), ("vit_l", 2, 20, 1, "sam-vit-large"), ("vit_h", 3, 7, 2, "sam-vit-huge")],
)
def test_the_shapes_of_a_released_head_tell_its_architecture(size, modalities, classes, views, encoder):
    with torch.device("meta"):
        tensors = {name: torch.empty(shape) for name, shape in shapes(size, modalities, classes).items()}
        tensors = {name: tensor for name, tensor in tensors.items() if views == 2 or "decoder_attention" not in name}
        config, state = released.convert(tensors | {"image_encoder.pos_embed": torch.empty(1)})
        head = config.build()
    assert (config.encoder, config.modalities, config.classes, config.views) == (encoder, modalities, classes, views)
    assert {name: t.shape for name, t in state.items()} == {name: t.shape for name, t in head.state_dict().items()}


def test_the_authors_pth_files_load(tmp_path):
    small = {name: shape for name, shape in shapes("vit_b", 1, 20).items() if len(shape) == 1 or "neck.0" in name}
    torch.save({"model": {name: torch.ones(shape) for name, shape in small.items()}, "epoch": 3}, tmp_path / "best.pth")
    found = checkpoint.read(tmp_path / "best.pth")
    assert (found.classes[10], found.licence) == ("bed", "CC-BY-NC-SA-4.0")
    with pytest.raises(panoseg.ModelError, match="do not fit"):
        panoseg.load(tmp_path / "best.pth")


def test_a_pth_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    torch.save({"model": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(panoseg.ModelError, match="more than tensors"):
        panoseg.load(tmp_path / "trap.pth")
    assert not (tmp_path / "sprung").exists()


def test_files_that_are_not_models_are_named(tiny_checkpoint, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(tiny_checkpoint.read_bytes()[:5000])
    (tmp_path / "empty.pth").touch()
    (tmp_path / "folder").mkdir()
    torch.save(torch.ones(3), tmp_path / "tensor.pth")
    save_file({"weight": torch.ones(1)}, tmp_path / "other.safetensors")
    for path in [*tmp_path.iterdir(), tmp_path / "missing.safetensors"]:
        with pytest.raises(panoseg.ModelError, match=path.name):
            panoseg.load(path)


def test_a_later_format_asks_for_an_upgrade(tiny_checkpoint, tmp_path):
    found = checkpoint.read(tiny_checkpoint)
    description = checkpoint.describe(found).model_dump() | {"format_version": 99}
    save_file(found.state, tmp_path / "later.safetensors", {"panoseg": json.dumps(description)})
    with pytest.raises(panoseg.ModelError, match="upgrade panoseg"):
        panoseg.load(tmp_path / "later.safetensors")


def test_a_name_can_set_the_depth_threshold(tiny_depth_checkpoint):
    assert checkpoint.open_model(f"{tiny_depth_checkpoint}:depth_threshold_m=9.5").config.depth_threshold_m == 9.5
    assert panoseg.catalog.heads_of("stanford2d3ds-vith:depth_threshold_m=7")[1].endswith(
        "rgbd-fold1:depth_threshold_m=7"
    )
    with pytest.raises(panoseg.ModelError, match="above 0"):
        panoseg.load(f"{tiny_depth_checkpoint}:depth_threshold_m=far")


def small_photo(room):
    """At the model's size, so that it reaches the network unchanged in every release."""
    return np.array(Image.open(room / "rgb.png").convert("RGB"))[4::8, 4::8]


@pytest.mark.parametrize("stored", ["format_1.safetensors", "format_1_export"])
def test_format_1_gives_the_logits_that_its_release_gave_but_beside_the_seam(room, stored):
    segmenter = panoseg.load(room.parent / stored, device="cpu", precision="fp32")
    logits = segmenter.segment(small_photo(room), room / "depth_mm.png").logits[:, ::5, ::7]
    np.testing.assert_allclose(logits[..., 1:-1], np.load(room.parent / "format_1_logits.npy")[..., 1:-1], atol=2e-3)
    with pytest.raises(panoseg.InputError, match="depth"):
        segmenter.segment(room / "rgb.png")


@pytest.mark.parametrize("stored", ["format_2.safetensors", "format_2_export"])
def test_format_2_gives_the_logits_that_its_release_gave_with_its_depth_side(room, stored):
    segmenter = panoseg.load(room.parent / stored, device="cpu", precision="fp32")
    uploads = [small_photo(room), room / "depth_mm.png", room / "normals.png"]
    logits = [segmenter.segment(*uploads[:count]).logits[:, ::5, ::7] for count in (1, 3)]
    np.testing.assert_allclose(logits, np.load(room.parent / "format_2_logits.npy"), atol=2e-3)
