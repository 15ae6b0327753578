import copy

import pytest
import torch
from pydantic import TypeAdapter
from torch.nn import functional as F

from panoseg.errors import ModelError
from panoseg.geometry.rel import hha_image, rel_image
from panoseg.networks.rel_sf4pass import RelSF4PassConfig, regions
from panoseg.networks.rel_sf4pass.backbones import build_backbone
from panoseg.networks.rel_sf4pass.decoder import Decoder
from panoseg.networks.rel_sf4pass.fusion import Fusion, Rectification
from panoseg.networks.rel_sf4pass.network import RelSF4Pass

SMALL = {"classes": 3, "size": (96, 192), "widths": (8, 8, 20, 16), "depths": (1, 1, 1, 1), "decoder_width": 8}


def small(backbone="resnet-18", **changes):
    return RelSF4Pass(RelSF4PassConfig(**SMALL | changes, backbone=backbone))


def count(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


def pixels(*shape):
    return torch.rand(shape) * 255


def force_choices(network, choices):
    network.gate.choose.register_forward_hook(lambda *_: F.one_hot(torch.tensor(choices), 5).float())


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_parameter_counts_are_the_papers():
    with torch.device("meta"):
        cmx = RelSF4PassConfig(classes=13).build()
    assert [count(backbone) for backbone in cmx.backbones] == [24_196_288] * 2
    assert count(cmx.rectifications, cmx.fusions) == 16_591_880
    assert count(cmx.decoder) == 1_583_117
    assert count(cmx.gate) == 27_288


@pytest.mark.parametrize("backbone", ["mit-b2", "resnet-18", "resnet-50"])
def test_stage_by_stage_equals_the_whole_backbone(backbone):
    stream = small(backbone).backbones[0].eval()
    image = torch.randn(2, 3, 51, 60)
    features = stream.embed(image)
    for index in range(4):
        features = stream.stage(index, features)
    torch.testing.assert_close(features, stream.model(image).last_hidden_state)


def test_both_streams_start_from_imagenet_weights():
    network = RelSF4Pass(RelSF4PassConfig(classes=3, backbone="resnet-18"))
    rgb, depth = (backbone.model.embedder.embedder for backbone in network.backbones)
    assert not torch.equal(rgb.convolution.weight, depth.convolution.weight)
    network.initialise((), pretrained=True)
    assert torch.equal(rgb.convolution.weight, depth.convolution.weight)
    assert rgb.normalization.running_mean.abs().sum() > 0


def test_mit_takes_the_weights_of_an_image_classifier(tmp_path):
    from transformers import SegformerForImageClassification

    backbone = build_backbone(small("mit-b2").config.pyramid)
    with pytest.raises(ModelError, match="backbone's weights"):
        backbone.load_pretrained(str(tmp_path / "absent"))
    classifier = SegformerForImageClassification(copy.deepcopy(backbone.model.config))
    classifier.save_pretrained(tmp_path)
    backbone.load_pretrained(str(tmp_path))
    torch.testing.assert_close(backbone.model.state_dict(), classifier.segformer.state_dict())


def test_rectification_follows_its_formula():
    module, (x, y) = Rectification(4), torch.randn(2, 2, 4, 3, 5)
    z = torch.cat([x, y], 1)
    c = module.by_channel(torch.cat([z.flatten(2).mean(2), z.flatten(2).max(2).values], 1))[..., None, None]
    s = module.by_pixel(z)
    expected = x + c[:, 4:] * y / 2 + s[:, 1:] * y / 2, y + c[:, :4] * x / 2 + s[:, :1] * x / 2
    torch.testing.assert_close(module(x, y), expected)


def test_fusion_follows_its_formula():
    module, features = Fusion(6, heads=2).eval(), torch.randn(2, 1, 6, 3, 5)
    sides = module.rgb, module.depth
    x = [stream[0].flatten(1).T for stream in features]
    r, u = zip(*(side.split(x[i]).relu().chunk(2, 1) for i, side in enumerate(sides)), strict=True)

    def context(i):
        k, v = sides[i].key_value(u[i]).chunk(2, 1)
        return torch.block_diag(*((k[:, h].T @ v[:, h] / 3**0.5).softmax(0) for h in (slice(0, 3), slice(3, 6))))

    y = [side.norm(x[i] + side.join(torch.cat([r[i], u[i] @ context(1 - i)], 1))) for i, side in enumerate(sides)]
    both = torch.cat(y, 1).T.reshape(1, 12, 3, 5)
    torch.testing.assert_close(module(*features), module.norm(module.shortcut(both) + module.merge(both)))


def test_fusion_stays_finite_in_half_precision():
    with torch.autocast("cpu", torch.float16):
        fused = Fusion(8, heads=1).eval()(*torch.full((2, 1, 8, 64, 64), 100.0))
    assert fused.isfinite().all()


def test_folded_decoder_equals_project_resize_join():
    decoder = Decoder((4, 6, 8, 10), 12, classes=3).eval()
    stages = [torch.randn(2, width, side, side) for width, side in [(4, 13), (6, 7), (8, 4), (10, 2)]]
    resized = [
        F.interpolate(project(stage.movedim(1, -1)).movedim(-1, 1), size=13, mode="bilinear")
        for project, stage in zip(decoder.project, stages, strict=True)
    ]
    expected = decoder.classify(decoder.join(torch.cat(resized, 1).movedim(1, -1)).movedim(-1, 1))
    torch.testing.assert_close(decoder(stages), expected)


def test_regions_are_the_papers():
    assert regions.side(2048) == 1080
    lefts = (4096 - 652, 68, 788, 1508, 2228, 2948, 3668)
    assert regions.corners(2048) == [(top, left) for top in (0, 484, 968) for left in lefts]


@pytest.mark.parametrize("height", [96, 101, 128])
def test_regions_cover_the_sphere_and_merge_by_log_sum_exp(height):
    size, side = (height, 2 * height), regions.side(height)
    covers = torch.zeros(size)
    for top, left in regions.corners(height):
        covers[top : top + side, torch.arange(left, left + side) % size[1]] += 1
    assert covers.min() >= 1
    logits = torch.randn(2, 3, *size) * 100
    torch.testing.assert_close(regions.merge(regions.split(logits), size), logits + covers.log())


@pytest.mark.parametrize("changes", [{"modalities": 1}, {"gate": False}, {}, {"backbone": "mit-b2"}], ids=str)
def test_every_parameter_learns_and_panoramas_do_not_mix(changes):
    network = small(**changes)
    modalities, side = network.config.modalities, network.config.crop
    logits = network.cmx(pixels(3, modalities, 3, side, side))
    F.cross_entropy(logits, torch.randint(3, (3, side, side))).backward()
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []

    images = pixels(2, modalities, 3, 96, 192)
    with torch.inference_mode():
        together = network.eval()(images)
        assert together.shape == (2, 3, 96, 192)
        torch.testing.assert_close(together[1:], network(images[1:]), atol=1e-4, rtol=1e-4)
        with torch.autocast("cpu", torch.bfloat16):
            assert network(images[1:]).isfinite().all()


def test_gate_goes_from_soft_to_hard():
    network = small()
    gate, streams = network.gate, torch.randn(2, 6, 8, 13, 13)
    logits = gate.choose(gate.features(torch.cat(list(streams), 1)).mean((2, 3)))
    for epoch, temperature in [(1, 1), (34, 0.01 ** (1 / 3)), (100, 0.01), (200, 0.01)]:
        network.start_epoch(epoch)
        p = (logits / temperature).softmax(1)
        soft = torch.stack([p[:, stage:].sum(1) for stage in range(1, 5)], 1)
        shares = gate(*streams)
        expected = soft if epoch < 100 else (logits.argmax(1, keepdim=True) >= torch.arange(1, 5)).float()
        torch.testing.assert_close(shares, expected, atol=1e-4, rtol=0)
        gradients = [torch.autograd.grad(w.sum(), gate.choose.weight, retain_graph=True)[0] for w in (shares, soft)]
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
        assert gradients[0].abs().sum() > 0


def test_inference_skips_the_fusions_not_chosen():
    network, crops = small().eval(), pixels(4, 2, 3, 51, 51)
    force_choices(network, [0, 3, 1, 2])
    batches = []
    for fusion in network.fusions:
        fusion.register_forward_hook(lambda _, inputs, output: batches.append(len(output)))
    skipped = network.cmx(crops)
    assert batches == [3, 2, 1]

    network.training = True  # blends, while its norms and the gate stay in evaluation mode
    torch.testing.assert_close(network.cmx(crops), skipped, atol=1e-4, rtol=1e-4)


def test_exports_with_a_dynamic_batch():
    network = small().eval().requires_grad_(False)
    program = torch.export.export(network, (pixels(2, 2, 3, 96, 192),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    images = pixels(3, 2, 3, 96, 192)
    torch.testing.assert_close(program.module()(images), network(images), atol=1e-4, rtol=1e-4)


def test_config_round_trips_and_picks_the_depth_encoding():
    adapter, depth = TypeAdapter(RelSF4PassConfig), 1 + torch.rand(8, 16)
    config = RelSF4PassConfig(**SMALL, blend="upright")
    assert adapter.validate_json(adapter.dump_json(config)) == config
    assert config.pyramid.weights is None
    assert torch.equal(config.depth_image(depth), rel_image(depth, "upright"))
    assert torch.equal(RelSF4PassConfig(3, depth_encoding="hha").depth_image(depth), hha_image(depth))


@pytest.mark.parametrize(
    "change",
    [{"size": (64, 128)}, {"size": (128, 128)}, {"modalities": 3}, {"widths": (8, 8, 8, 8)}, {"hard_epoch": 0}],
)
def test_impossible_configs_name_the_field(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        RelSF4PassConfig(classes=3, **change)
