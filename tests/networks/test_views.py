import pytest
import torch
import torch.nn.functional as F

from panoseg.networks import CompactConfig
from panoseg.networks.encoders.views import STAGGERED

blend = CompactConfig("dinov2-small", 5, size=(64, 128), second_view="staggered").build().blend_views
PICTURE = torch.rand(1, 3, 64, 128, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("stride", [1, 4, 8])
def test_a_staggered_view_comes_back_but_for_its_last_rows(stride):
    back = STAGGERED.restore(F.avg_pool2d(STAGGERED.second(PICTURE), stride), stride)
    kept = len(back[0, 0]) - 8 // stride
    torch.testing.assert_close(back[..., :kept, :], F.avg_pool2d(PICTURE, stride)[..., :kept, :])


def test_staggered_tokens_are_centred_on_the_first_views_corners():
    token = torch.zeros(64, 128)
    token[8:24, 40:56] = 1
    assert F.avg_pool2d(STAGGERED.second(token)[None], 16).max() == 1


def test_the_blend_of_two_views_that_agree_is_that_picture():
    views = F.avg_pool2d(STAGGERED.of(PICTURE[None])[0, :, 0], 8).permute(0, 2, 3, 1)[None]
    torch.testing.assert_close(blend(views)[:, :-1], views[:, 0, :-1])


def test_the_blend_hides_the_break_at_each_views_seam():
    ramp = torch.linspace(0, 1, 128)[:, None].expand(1, 2, 8, 128, 5)
    blended = blend(ramp)
    assert (blended - blended.roll(1, dims=2)).abs().max() < 0.15
