import logging

import pytest
import torch

from panoseg import checkpoint
from panoseg.networks import CompactConfig
from panoseg.networks.depth import ShapeSideConfig


@pytest.fixture(autouse=True)
def no_trace_log(monkeypatch):
    """torch prints every graph that it traces if this log has a handler, and pytest gives it one."""
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "addHandler", lambda _: None)


@pytest.fixture(scope="session")
def tiny_bundled_checkpoint(tmp_path_factory):
    """Every part of the bundled models, with seeded values: its encoder, learnt edges, a depth side and folding."""
    shape = {"size": (64, 128), "taps": 1, "projection": 16, "neck_widths": (16, 16), "decoder_width": 16}
    parts = {"second_view": "staggered", "norms": "token", "edges": "learnt"}
    parts |= {"squeeze_poles": True, "attend_by_halves": True}
    config, side = CompactConfig("dinov2-small", 4, **shape, **parts), ShapeSideConfig(4, (16, 32), width=4)
    counts_as = {"wall": "wall", "door": "door", "window": "wall", "outdoors": "wall"}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        side = checkpoint.Checkpoint(side, tuple(counts_as), side.build().state_dict())
        model = checkpoint.Checkpoint(config, ("wall", "door"), config.build().state_dict(), "MIT", side, counts_as)
    checkpoint.write(model, path := tmp_path_factory.mktemp("models") / "tiny-bundled.safetensors")
    return path
