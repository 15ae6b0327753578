from dataclasses import replace

import pytest
import torch

from panoseg.networks import CompactConfig, PanoSAMicConfig
from panoseg.networks.compact.edges import ColourEdges, LearntEdges

SHAPE = {"encoder": "dinov2-small", "classes": 5, "size": (128, 256), "neck_widths": (8, 8), "decoder_width": 8}
PAPER, COMPACT = PanoSAMicConfig(**SHAPE), CompactConfig(**SHAPE, projection=8)


@pytest.mark.parametrize(
    "config",
    [
        replace(PAPER, attention="none", taps=1, views=1),
        replace(COMPACT, attention="channel", modalities=2),
        replace(COMPACT, attention="cbam", blend_per_class=True),
        replace(COMPACT, projection=(4, 4, 8, 8), modalities=3),
        PAPER,
    ],
)
def test_every_weight_of_each_ablation_learns(config):
    torch.manual_seed(0)
    head = config.build()
    logits = head.training_logits(None, torch.randn(2, *config.frozen.features_shape))
    assert logits.shape == (2, 5, 32, 64)
    logits.square().mean().backward()
    assert [name for name, weight in head.named_parameters() if not weight.grad.any()] == []


@torch.no_grad()
def test_a_released_head_runs_in_bfloat16():
    torch.manual_seed(0)
    head, features = PAPER.build(), torch.randn(1, *PAPER.frozen.features_shape)
    with torch.autocast("cpu", torch.bfloat16):
        tuned = head(None, features)
    assert tuned.dtype == torch.float32
    assert 0 < (tuned - head(None, features)).norm() / tuned.norm() < 0.02


@torch.no_grad()
def test_a_compact_head_hides_the_break_at_each_views_seam():
    torch.manual_seed(0)
    ramp = torch.linspace(0, 1, 128)[:, None].expand(1, 2, 8, 128, 5)  # each view jumps by 1 at its own seam
    blended = COMPACT.build().blend_views(ramp)
    assert (blended - blended.roll(1, dims=2)).abs().max() < 0.1


@pytest.mark.parametrize("edges", ["colour", "learnt"])
def test_a_compact_networks_enlargement_has_no_seam(edges):
    enlarge = replace(COMPACT, edges=edges).build().eval().enlarge
    images = 255 * torch.rand(1, 1, 3, 128, 256)
    logits = torch.randn(1, 5, 32, 64, generator=torch.manual_seed(0))
    torch.testing.assert_close(enlarge(logits.roll(7, -1), images.roll(28, -1)), enlarge(logits, images).roll(28, -1))


@pytest.mark.parametrize("edges", [ColourEdges, LearntEdges])
@pytest.mark.parametrize("turn", [0, 12, 32])
def test_a_boundary_moves_onto_the_photos_edge_even_across_the_seam(turn, edges):
    columns = torch.arange(64)
    truth = (columns >= 32).expand(32, 64)
    photo = (50 + 150 * truth.float()).repeat_interleave(4, 0).repeat_interleave(4, 1).expand(1, 3, -1, -1)
    blurred = 8 * torch.sin((columns - 32.7) * torch.pi / 32).expand(1, 1, 32, 64)  # both boundaries are a pixel off
    logits = torch.cat([torch.zeros_like(blurred), blurred], dim=1)
    assert not torch.equal(logits[0].argmax(0), truth.long())

    aligned = edges().align(logits.roll(turn, -1), photo.roll(4 * turn, -1))
    assert torch.equal(aligned[0].argmax(0), truth.long().roll(turn, -1))


@pytest.mark.parametrize(
    ("change", "named"),
    [({"encoder": "vgg"}, "encoder"), ({"size": (100, 200)}, "size"), ({"encoder": "sam-vit-base"}, "SAM")],
)
def test_a_config_that_cannot_work_is_refused(change, named):
    with pytest.raises(ValueError, match=named):
        replace(COMPACT, **change)
