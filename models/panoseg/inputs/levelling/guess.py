"""The learnt guess of up. A frozen DINOv2 describes each patch of a small panorama, and each patch casts a vote."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from panoseg.backends.runtime import Runtime
from panoseg.geometry.sphere import solid_angles, tangents
from panoseg.networks.encoders import EncoderConfig

SIZE = (128, 256)
_GRID = (8, 16)
_ENCODER = EncoderConfig("dinov2-small", SIZE)
# The maps after blocks 6 and 9 are used. The last three blocks are left out, to save a quarter of the time.
_BLOCKS = 9
_FEATURES = 2 * _ENCODER.spec.width
_WIDTH = 64


class PatchFeatures:
    def __init__(self) -> None:
        self._encoder = _ENCODER.load(Runtime.choose("cpu").int8)
        del self._encoder.blocks[_BLOCKS:]

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        """uint8 [N, 128, 256, 3] to [N, 8, 16, C]."""
        _, *maps = self._encoder(pictures.movedim(-1, 1).float())
        return F.layer_norm(torch.stack(maps, dim=-2), (_ENCODER.spec.width,)).flatten(-2)


class Guess(NamedTuple):
    up: Tensor
    """[N, 3] in the camera's axes. The shorter it is, the less sure."""
    votes: Tensor
    """[N, h, w, 3]: each patch's own."""
    pattern: Tensor
    """[N]: the logit that the picture is a test pattern, which has no up."""


class UpVotes(nn.Module):
    """Each patch says where up is in its own east, north and outward axes, and how much its vote should count."""

    mean: Tensor
    deviation: Tensor
    axes: Tensor
    shares: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Taking out each position's mean leaves what the picture shows there.
        self.register_buffer("mean", torch.zeros(*_GRID, _FEATURES))
        self.register_buffer("deviation", torch.ones(_FEATURES))
        self.register_buffer("axes", tangents(_GRID), persistent=False)
        self.register_buffer("shares", solid_angles(_GRID).expand(_GRID) / (4 * torch.pi), persistent=False)
        self.embed = nn.Linear(_FEATURES, _WIDTH)
        self.rows = nn.Parameter(torch.zeros(_GRID[0], 1, _WIDTH))
        self.dropout = nn.Dropout(0.1)
        self.neighbours = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH)
        self.vote = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, 5))

    def forward(self, features: Tensor) -> Guess:
        hidden = self.dropout(F.gelu(self.embed((features - self.mean) / self.deviation) + self.rows))
        hidden = hidden + self.neighbours(hidden.movedim(-1, 1)).movedim(1, -1)
        local, trust, pattern = self.vote(hidden).split([3, 1, 1], dim=-1)
        votes = torch.einsum("nhwi,hwij->nhwj", local, self.axes)
        weights = (trust[..., 0] + self.shares.log()).flatten(1).softmax(-1)
        return Guess(torch.einsum("nt,ntj->nj", weights, votes.flatten(1, 2)), votes, pattern.mean((1, 2, 3)))
