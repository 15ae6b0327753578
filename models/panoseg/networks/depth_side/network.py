"""Labels from REL, and their late fusion with an RGB model's.

The two are trained apart, so neither can learn that depth means a rendered room. Depth can move a class by a bounded
amount only, and not at all where it is missing.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.geometry.normals import MISSING_NORMAL
from panoseg.geometry.rel import MISSING
from panoseg.geometry.sphere import rays
from panoseg.networks.depth_side.config import DepthSideConfig
from panoseg.networks.depth_side.unet import UNet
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


def with_blanks(images: Tensor, modalities: int) -> Tensor:
    """Fills images [B, M, 3, H, W] up with depth and normals that are missing everywhere, which changes no answer."""
    places = torch.arange(modalities, device=images.device)
    blanks = torch.where(places == 1, MISSING, MISSING_NORMAL)
    given = images.index_select(1, places.clamp(max=images.shape[1] - 1))
    return torch.where((places < images.shape[1]).view(-1, 1, 1, 1), given, blanks.view(-1, 1, 1, 1).to(images))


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


class DepthSide(nn.Module):
    rays: Tensor
    supports: Tensor  # [K, K]: how far, in use, depth's vote for the column's class also counts for the row's

    def __init__(self, config: DepthSideConfig) -> None:
        super().__init__()
        with torch.device("cpu"):
            self.register_buffer("rays", rays(config.size), persistent=False)
        self.register_buffer("supports", torch.eye(config.classes))
        self.unet = UNet(_FEATURES, config.width, config.classes)
        self.gate = Gate()

    def allow_flush(self, classes: tuple[str, ...]) -> None:
        for thing, surface in FLUSH:
            if thing in classes and surface in classes:
                self.supports[classes.index(thing), classes.index(surface)] = FLUSH_SUPPORT

    def forward(self, images: Tensor, opinion: Tensor) -> tuple[Tensor, Tensor]:
        """Images [B, M, 3, H, W] and an RGB model's logits [B, K, h, w] -> logits from depth alone, and from both."""
        own, known = self.read(images)
        from_depth = own.detach().softmax(1)
        votes = from_depth if self.training else torch.einsum("kj,bjhw->bkhw", self.supports, from_depth).float()
        evidence = (votes + DOUBT).log()
        return own, opinion + self.gate(opinion.softmax(1), from_depth, known) * evidence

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


class DepthAlone(nn.Module):
    """A depth side as a model of its own, which takes no notice of the photo."""

    def __init__(self, config: DepthSideConfig) -> None:
        super().__init__()
        self.config = config
        self.trained = DepthSide(config)

    def load_pretrained(self) -> None:
        """It has no backbone."""

    def forward(self, images: Tensor) -> Tensor:
        return self.trained.read(images)[0]
