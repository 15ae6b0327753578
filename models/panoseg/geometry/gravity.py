"""Which way is down, from the floors, ceilings and walls in a panorama's normals."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_TOLERANCES = (45, 15, 5)
_STEPS = 5
# Whole rows are sampled, so rolling or mirroring the panorama meets the same normals.
_ROWS = 32
_LEAST_NORMALS = 16


class Gravity(NamedTuple):
    down: Tensor
    """Unit vectors [..., 3] in the camera's axes."""
    found: Tensor
    """Bool [...]. False where too few flat or upright surfaces are in view, and `down` is just the image's down."""

    def levelling(self) -> Tensor:
        """The shortest rotation [..., 3, 3] that takes `down` to (0, 0, -1)."""
        x, y, z = self.down.unbind(-1)
        k = 1 / (1 - z)
        entries = [1 - k * x * x, -k * x * y, x, -k * x * y, 1 - k * y * y, y, -x, -y, -z]
        return torch.stack(entries, dim=-1).view(*z.shape, 3, 3)


def levelling(normals: Tensor) -> Tensor:
    """The rotation [..., 3, 3] that levels a panorama; the identity where `find_gravity` finds nothing."""
    return find_gravity(normals).levelling()


def find_gravity(normals: Tensor) -> Gravity:
    """The direction most parallel to flat surfaces' normals [..., H, W, 3], and most square to upright ones'."""
    step = max(1, normals.shape[-3] // _ROWS)
    sampled = normals[..., step // 2 :: step, :, :].movedim(-1, -3).flatten(-2).float()  # [..., 3, N]
    known = sampled.square().sum(-2, keepdim=True) > 0.5
    down = sampled.new_tensor([0, 0, -1]).expand(*sampled.shape[:-2], 1, 3)
    found = known.new_zeros(*sampled.shape[:-2], 1, 1)

    for tolerance in map(math.radians, _TOLERANCES):
        for _ in range(_STEPS):
            cosine = (down @ sampled).abs_()
            flat = (cosine > math.cos(tolerance)).float()
            upright = ((cosine < math.sin(tolerance)) & known).float()
            enough = torch.minimum(flat.sum(-1, keepdim=True), upright.sum(-1, keepdim=True)) >= _LEAST_NORMALS
            best = torch.linalg.eigh((sampled * (upright - flat)) @ sampled.mT).eigenvectors.mT[..., :1, :]
            best = torch.where(best @ down.mT < 0, -best, best)
            down = torch.where(enough, best, down)
            found |= enough
    return Gravity(down[..., 0, :], found[..., 0, 0])
