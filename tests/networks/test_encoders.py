import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from segment_anything.modeling.image_encoder import add_decomposed_rel_pos
from transformers import Dinov2Model

from panoseg import hub
from panoseg.backends.runtime import Runtime
from panoseg.networks.encoders import EncoderConfig, EncoderSpec, SamEncoder, attention, int8, relative_attention
from panoseg.networks.encoders.halves import Halves
from panoseg.networks.encoders.vit import DEVIATION, MEAN, read_picture


@torch.inference_mode()
def test_dinov2_matches_transformers(room):
    encoder = EncoderConfig("dinov2-small", (128, 256)).load()
    image = torch.tensor(np.array(Image.open(room / "rgb.png").resize((256, 128)))).permute(2, 0, 1)[None].float()

    standardised = (image - torch.tensor(MEAN)[:, None, None]) / torch.tensor(DEVIATION)[:, None, None]
    oracle = hub.transformers_model(Dinov2Model, "facebook/dinov2-small")
    hidden = oracle(F.interpolate(standardised, (112, 224), mode="bicubic"), output_hidden_states=True).hidden_states

    for tap, block in zip(encoder(image), (3, 6, 9, 12), strict=True):
        expected = hidden[block][:, 1:].view(tap.shape)
        assert (tap - expected).norm() / expected.norm() < 1e-4


@pytest.mark.parametrize("squeezed", [False, True])
@torch.inference_mode()
def test_attention_by_halves_keeps_each_token_in_its_place_and_each_panorama_apart(room, squeezed):
    image = read_picture(room / "rgb.png", (256, 512))
    whole, halved = (
        EncoderConfig("dinov2-small", (256, 512), squeezed=squeezed, halved=h).load() for h in (False, True)
    )
    expected, found = whole(image)[-1], halved(torch.cat([image.flip(2), image]))[-1][1:]
    torch.testing.assert_close(found, halved(image)[-1], atol=1e-2, rtol=1e-2)
    in_place, moved = (F.cosine_similarity(found.roll(step, 2), expected, dim=-1).median() for step in (0, 1))
    assert moved < in_place < 0.9999
    assert in_place > 0.9


def test_each_block_sees_half_of_the_turn_and_the_next_moves_the_cuts():
    halves = Halves([8, 8])
    longitudes = torch.tensor([-1.0, *range(8), *range(8)])[None, :, None]  # The class token comes first.
    seen = []
    for turned in (False, True):
        x = halves.through(lambda x: seen.extend(x[..., 0].tolist()) or x, halves.split(longitudes), turned)
        assert torch.equal(halves.tokens(x), longitudes[:, 1:])
    assert [set(one) for one in seen] == [{-1, 0, 1, 2, 3}, {-1, 4, 5, 6, 7}, {-1, 6, 7, 0, 1}, {-1, 2, 3, 4, 5}]
    odd, tokens = Halves([3, 4]), torch.rand(2, 8, 1)
    assert torch.equal(odd.tokens(odd.through(torch.clone, odd.split(tokens), turned=True)), tokens[:, 1:])


@pytest.mark.parametrize("form", ["bias_in_channels", "bias_in_slices"])
@pytest.mark.parametrize("elements_per_slice", [300, 10**6])
@pytest.mark.parametrize("query_rows", [6, 4])
@pytest.mark.parametrize("unfused", [False, True])
def test_relative_attention_matches_segment_anything(monkeypatch, form, elements_per_slice, query_rows, unfused):
    for module in (attention, relative_attention):
        monkeypatch.setattr(module, "fused_is_slow", lambda _: unfused)
    monkeypatch.setattr(relative_attention, "BIAS_ELEMENTS_PER_SLICE", elements_per_slice)
    monkeypatch.setattr(relative_attention, "bias_in_slices", getattr(relative_attention, form))
    generator = torch.Generator().manual_seed(0)
    q, k, v = torch.randn(3, 2, 6, 36, 10, generator=generator)
    row_table, column_table = torch.randn(2, 11, 10, generator=generator)

    scores = (q @ k.mT).flatten(0, 1) / 10**0.5
    scores = add_decomposed_rel_pos(scores, q.flatten(0, 1), row_table, column_table, (6, 6), (6, 6))
    expected = (scores.view(2, 6, 36, 36).softmax(-1) @ v).transpose(1, 2).flatten(2)

    queries = 6 * query_rows
    attended = relative_attention.relative_attention(q[:, :, :queries], k, v, 6, row_table, column_table)
    torch.testing.assert_close(attended, expected[:, :queries], atol=1e-4, rtol=1e-4)


def test_unfused_bfloat16_attention_keeps_its_digits_when_all_keys_share_an_offset(monkeypatch):
    monkeypatch.setattr(attention, "fused_is_slow", lambda _: True)
    q, k, v = torch.randn(3, 1, 2, 50, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    k += 40
    expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float())
    assert (attention.attention(q, k, v, 0.25) - expected).norm() / expected.norm() < 0.01


@torch.inference_mode()
def test_sam_runs_in_bfloat16_on_a_float32_residual(tmp_path, monkeypatch):
    monkeypatch.setenv("PANOSEG_CACHE", str(tmp_path))
    torch.manual_seed(0)
    encoder, image = SamEncoder(EncoderSpec("facebook/sam-toy", 16, 8, 1)), 255 * torch.rand(1, 3, 512, 1024)
    with torch.autocast("cpu", torch.bfloat16):
        encoder.reuse_padding()
        tuned = encoder(image)[-1]
    exact = encoder(image)[-1]
    assert (tuned.dtype, tuned.shape) == (torch.float32, exact.shape)
    assert 0 < (tuned - exact)[:, :32].norm() / exact[:, :32].norm() < 0.02


@pytest.mark.skipif(not Runtime.choose("cpu").int8, reason="int8 needs an x86 CPU")
@torch.inference_mode()
def test_int8_and_squeezed_poles_keep_the_features_and_a_damaged_cache_is_rebuilt(room, tmp_path, monkeypatch):
    monkeypatch.setenv("PANOSEG_CACHE", str(tmp_path))
    image = read_picture(room / "rgb.png", (128, 256))

    def features(squeezed=False, integers=False):
        encoder = EncoderConfig("dinov2-small", (128, 256), squeezed=squeezed).load()
        if integers:
            encoder.use_int8()
        return encoder(image)[-1]

    exact, quantised = features(), features(integers=True)
    # Any rounding changes which few tokens of a blank ceiling DINOv2 keeps its notes in, so the mean is less steady.
    alike = F.cosine_similarity(quantised, exact, dim=-1)
    assert 0.99 < alike.median() < 1
    assert alike.mean() > 0.98
    assert 0.8 < F.cosine_similarity(features(squeezed=True), exact, dim=-1)[:, 3:5].mean() < 1
    [cached] = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:1000])
    assert torch.equal(features(integers=True), quantised)


@pytest.mark.skipif(not Runtime.choose("cpu").int8, reason="int8 needs an x86 CPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("kind", "activation"), [(int8.Int8Linear, torch.clone), (int8.Int8AfterGelu, F.gelu)])
def test_the_largest_integers_do_not_overflow_for_tokens_of_any_size(kind, activation, dtype):
    generator, largest = torch.Generator().manual_seed(0), 2 ** (int8.weight_bits() - 1) - 1
    weight = (largest * torch.randn(32, 64, generator=generator).sign()).to(torch.int8)
    sizes = torch.logspace(-1, 3, 50)[:, None]
    tokens = activation(sizes * torch.randn(50, 64, generator=generator))
    tokens = torch.cat([tokens, activation(sizes * weight[0] / largest), activation(torch.full((1, 64), -0.75))])
    exact = F.linear(tokens, weight / largest)
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        found = kind(weight, torch.full((32,), 1 / largest), torch.zeros(32))(tokens.to(dtype))
    assert ((found - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.02
