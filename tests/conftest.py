from pathlib import Path

import pytest
import torch

import panoseg
from panoseg import checkpoint
from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.networks import CompactConfig, RelSF4PassConfig, RelSideConfig


def write_tiny(path, modalities, side=None, **settings):
    """The real DINOv2-small on a 64 x 128 grid, under a seeded head: quick, and its labels follow the picture."""
    shape = {"size": (64, 128), "projection": 16, "neck_widths": (16, 16), "decoder_width": 16}
    config = CompactConfig("dinov2-small", 13, modalities, **shape, **settings)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = config.build().eval().requires_grad_(False)
        side = side and checkpoint.Checkpoint(side, STANFORD2D3DS_CLASSES, side.build().state_dict())
        images = (255 * torch.rand(1, modalities, 3, 4, 8)).repeat_interleave(16, -1).repeat_interleave(16, -2)
    # With no favourite class, each photo's labels are unlike any other's.
    logits = network.training_logits(images, config.frozen.encode(config.frozen.encoder.load(), images))
    network.classifier.bias -= logits.mean((0, 2, 3))
    checkpoint.write(
        checkpoint.Checkpoint(config, STANFORD2D3DS_CLASSES, network.state_dict(), "Apache-2.0", side), path
    )
    return path


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("models") / "tiny.safetensors", modalities=1)


@pytest.fixture(scope="session")
def tiny_depth_checkpoint(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("models") / "tiny-depth.safetensors", modalities=3)


@pytest.fixture(scope="session")
def tiny_sided_checkpoint(tmp_path_factory):
    """Built as the bundled models are."""
    path = tmp_path_factory.mktemp("models") / "tiny-sided.safetensors"
    return write_tiny(path, 1, RelSideConfig(13, (16, 32), width=4), second_view="staggered", norms="token")


@pytest.fixture(scope="session")
def tiny_rel_checkpoint(tmp_path_factory):
    shape = {"widths": (8, 8, 16, 16), "depths": (1, 1, 1, 1), "decoder_width": 8}
    config = RelSF4PassConfig(3, size=(128, 256), backbone="resnet-18", **shape)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        state = config.build().state_dict()
    path = tmp_path_factory.mktemp("models") / "tiny-rel.safetensors"
    checkpoint.write(checkpoint.Checkpoint(config, ("a", "b", "c"), state), path)
    return path


@pytest.fixture(scope="session")
def tiny_segmenter(tiny_checkpoint):
    return panoseg.load(tiny_checkpoint, device="cpu")


@pytest.fixture(scope="session")
def room():
    """A rendered 5 x 7 x 2.8 m room, seen from 1.5 m above its floor. Its door lies across the seam."""
    return Path(__file__).parent / "data" / "room"
