import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from segment_anything.utils.amg import calculate_stability_score
from transformers import SamModel

import panoseg
from panoseg import hub
from panoseg.backends.runtime import Runtime
from panoseg.refine.proposals import Proposer


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-4), (False, 0.03)])
@torch.inference_mode()
def test_the_folded_mask_decoder_matches_transformers(last_tap_and_decoder, exact, tolerance):
    last_tap, decoder = last_tap_and_decoder
    pixels = torch.tensor([[16.0, 272.0], [400.0, 300.0], [720.0, 48.0]])
    oracle = hub.transformers_model(SamModel, "facebook/sam-vit-base")
    for layer in oracle.mask_decoder.transformer.modules():
        if isinstance(layer, torch.nn.LayerNorm):
            layer.eps = 1e-5  # Meta's value; transformers has 1e-6.
    expected = oracle(image_embeddings=oracle.vision_encoder.neck(last_tap), input_points=pixels[None, :, None])

    decoded = decoder(decoder.embed(last_tap[0], exact), (pixels + 0.5) / 1024)
    masks, expected_masks = decoder.draw(decoded, torch.ones(3, 3, dtype=bool)), expected.pred_masks[0, :, :, :128]
    expected_masks = expected_masks.flatten(0, 1)
    assert (masks - expected_masks).norm() / expected_masks.norm() < tolerance
    torch.testing.assert_close(decoded.predicted_iou, expected.iou_scores[0], atol=tolerance, rtol=0)


@pytest.fixture(scope="module")
def last_tap_and_decoder(room):
    proposer = Proposer(Runtime.choose("cpu"))
    image = torch.tensor(np.array(Image.open(room / "rgb.png"))).permute(2, 0, 1)[None].float()
    with proposer.runtime.computing():
        return proposer.encoder(image)[-1], proposer.decoder


def test_stability_is_that_of_the_enlarged_mask():
    """These logits jump from 2 to -2, so only enlarging shows the doubtful pixels round a mask's outline."""
    logits = torch.full((3, 128, 256), -2.0)
    logits[0, 10:18, 10:18] = logits[1, 10:110, 10:110] = 2
    kept = Proposer(Runtime.choose("cpu"))._stable(logits, torch.ones(3))
    enlarged = F.interpolate(logits[1:2, None], scale_factor=4, mode="bilinear")[:, 0]
    torch.testing.assert_close(kept.stability, calculate_stability_score(enlarged, 0, 1))


def test_refinement_finds_the_door_across_the_seam_as_one_mask(tiny_checkpoint, room):
    result = panoseg.load(tiny_checkpoint).segment(room / "rgb.png", refine=True)
    proposals = result.proposals
    assert (proposals.shape[1:], proposals.dtype) == ((512, 1024), bool)
    areas = proposals.sum((1, 2))
    assert list(areas) == sorted(areas, reverse=True)

    door = np.array(Image.open(room / "labels.png")) == result.classes.index("door")
    assert door[:, 0].any()
    assert door[:, -1].any()
    assert max((mask & door).sum() / (mask | door).sum() for mask in proposals) > 0.9
