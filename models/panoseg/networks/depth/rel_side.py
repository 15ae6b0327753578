"""A depth side that labels the REL image on its own, and adds its vote to the RGB network's where a gate trusts it.

The two are trained apart, so neither can learn that depth means a rendered room. Depth can move a class by a bounded
amount only, and not at all where it is missing.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.geometry.normals import MISSING_NORMAL
from panoseg.geometry.rel import MISSING, NO_GRAVITY, rel_image, shows_gravity
from panoseg.geometry.sphere import rays
from panoseg.networks.depth.blocks import block_medians, repeated
from panoseg.networks.depth.unet import UNet
from panoseg.networks.interface import Config, Network
from panoseg.networks.layers import WrapConv, up

# The gate's regions, in pixels of the depth side's grid.
REGION = 8
# Added to each probability from depth, so that it can count against a class by log(1 / DOUBT) at most.
DOUBT = 0.01
# In use, the gates' mean judges the whole map. On rendered rooms it is about 0.7, and under 0.3 for another room's.
SHUT_BELOW, OPEN_ABOVE = 0.3, 0.6
# Above 1, as a real RGB model is surer of its mistakes than the simulated one that the gates learn from.
FULL_WEIGHT = 1.3
# These may lie flush with a surface, so depth that shows only the surface says little against them.
FLUSH = (("door", "wall"), ("board", "wall"), ("window", "wall"), ("clutter", "wall"), ("clutter", "ceiling"))
FLUSH_SUPPORT = 0.4
_FEATURES = 11


@dataclass(frozen=True)
class RelSideConfig(Config):
    classes: int
    size: tuple[int, int] = (128, 256)
    """That of the coarse logits which it corrects."""
    modalities: int = 3
    width: int = 16
    depth_threshold_m: float = 12
    """Anything farther counts as missing. REL is scaled to its farthest point, which may be outdoors."""

    corrects_logits: ClassVar[bool] = True

    def __post_init__(self) -> None:
        height, width = self.size
        if width != 2 * height or height <= 0 or height % 16:
            raise ValueError(f"size must be 2:1, with a height that is a multiple of 16, not {self.size}")
        if self.modalities not in (2, 3):
            raise ValueError(f"modalities must be 2 (depth) or 3 (depth and normals), not {self.modalities}")
        if self.width <= 0 or self.depth_threshold_m <= 0:
            raise ValueError("width and depth_threshold_m must be above 0")

    def build(self) -> Network:
        return RelSide(self)

    @property
    def needed_modalities(self) -> int:
        return 2

    def depth_image(self, depth: Tensor) -> Tensor:
        """REL, which is made on this config's grid from the median of each block of pixels."""
        return repeated(rel_image(block_medians(depth, self.size, self.depth_threshold_m)), depth)

    def depth_warnings(self, depth: Tensor, image: Tensor) -> tuple[str, ...]:
        return () if shows_gravity(depth) else (NO_GRAVITY,)


class Gate(nn.Module):
    """How far to trust depth in each region, from how well it agrees with the photo there and everywhere."""

    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        usual = torch.tensor([0.8, -0.15, -0.1, 0.85, 0.85, 1], device="cpu")  # Of each sign, where depth is good.
        self.register_buffer("usual", usual[:, None, None], persistent=False)
        self.decide = nn.Sequential(WrapConv(12, 16, 3), nn.GELU(), WrapConv(16, 1, 3))

    def forward(self, from_rgb: Tensor, from_depth: Tensor, known: Tensor) -> Tensor:
        """Probabilities [B, K, h, w] and the mask of depth [B, 1, h, w] -> depth's weight [B, 1, h, w]."""
        both = from_rgb * from_depth
        agreement, sure_rgb, sure_depth = (x.sum(1, keepdim=True) for x in (both, from_rgb**2, from_depth**2))
        clash = (agreement + 0.01).log() / 2
        signs = [agreement, clash, clash * sure_rgb * sure_depth, sure_rgb, sure_depth, torch.ones_like(known)]
        regions = F.avg_pool2d(torch.cat(signs, dim=1) * known, REGION)
        whole = regions.mean((2, 3), keepdim=True)
        # Over a whole panorama, good and bad depth differ by little.
        whole = 4 * (whole / (whole[:, -1:] + 1e-3) - self.usual)
        trust = self.decide(torch.cat([regions, whole.expand_as(regions)], dim=1).permute(0, 2, 3, 1))
        gates = up(trust.float().sigmoid(), REGION).permute(0, 3, 1, 2) * known
        if self.training:
            return gates
        mean = gates.sum((2, 3), keepdim=True) / (known.sum((2, 3), keepdim=True) + 1)
        return gates * FULL_WEIGHT * ((mean - SHUT_BELOW) / (OPEN_ABOVE - SHUT_BELOW)).clamp(0, 1)


class RelSide(Network):
    rays: Tensor
    supports: Tensor  # [K, K]: how far, in use, depth's vote for the column's class also counts for the row's

    def __init__(self, config: RelSideConfig) -> None:
        super().__init__()
        with torch.device("cpu"):
            self.register_buffer("rays", rays(config.size), persistent=False)
        self.register_buffer("supports", torch.eye(config.classes))
        self.unet = UNet(_FEATURES, config.width, config.classes)
        self.gate = Gate()

    def initialise(self, classes: tuple[str, ...], pretrained: bool) -> None:
        for thing, surface in FLUSH:
            if thing in classes and surface in classes:
                self.supports[classes.index(thing), classes.index(surface)] = FLUSH_SUPPORT

    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        """`features` is an RGB network's coarse logits. Without them, the logits are those of depth alone."""
        own, known = self.read(images)
        return own if features is None else self.correct(features, own, known)

    def training_logits(self, images: Tensor, features: Tensor | None) -> Tensor:
        """Both answers are scored, so each panorama gives two."""
        assert features is not None
        own, known = self.read(images)
        return torch.stack([own, self.correct(features, own, known)], dim=1).flatten(0, 1)

    def correct(self, from_rgb: Tensor, own: Tensor, known: Tensor) -> Tensor:
        from_depth = own.detach().softmax(1)
        votes = from_depth if self.training else torch.einsum("kj,bjhw->bkhw", self.supports, from_depth).float()
        evidence = (votes + DOUBT).log()
        return from_rgb + self.gate.forward(from_rgb.softmax(1), from_depth, known) * evidence

    def read(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits from depth alone, and where there is depth."""
        step = images.shape[-2] // len(self.rays)
        coarse = images[..., step // 2 :: step, step // 2 :: step]
        egvia, loa, red = coarse[:, 1].unbind(1)
        known = (loa != MISSING).float()
        x, y, z = self.rays.unbind(-1)
        level = (x * x + y * y).sqrt()
        slopes = [((red - red.roll(1, axis)) / 8).clamp(-1, 1) * known.roll(1, axis) for axis in (1, 2)]
        height = (red / 128 * z / level).clamp(-2, 2)
        features = [egvia / 128 - 1, loa / 90 - 1, red / 128, height, *slopes, torch.ones_like(known)]

        # Normals are taken relative to each ray, so that turning the camera changes nothing.
        normals = (coarse[:, 2] - MISSING_NORMAL) / 127 if images.shape[1] > 2 else torch.zeros_like(coarse[:, 1])
        nx, ny, nz = normals.unbind(1)
        features += [(nx * x + ny * y) / level, (nx * y - ny * x) / level, nz]
        inputs = torch.stack([*(feature * known for feature in features), z.expand_as(known)], dim=-1)
        return self.unet(inputs).permute(0, 3, 1, 2).float().contiguous(), known[:, None]
