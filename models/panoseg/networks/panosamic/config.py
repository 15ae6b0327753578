"""The settings of a PanoSAMic network. The defaults are those of the released heads."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from panoseg.networks.depth_side import DepthSideConfig
from panoseg.networks.encoders import ENCODERS, DinoEncoder, Encoder, EncoderSpec, SamEncoder, sam
from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN
from panoseg.networks.layers import MapNorm

Attention = Literal["moving", "cbam", "channel", "none"]
# Of the head's logits, in pixels.
STRIDE = 4


@dataclass(frozen=True)
class PanoSAMicConfig:
    encoder: str
    classes: int
    modalities: int = 1
    size: tuple[int, int] = sam.SIZE
    views: Literal[1, 2] = 2
    second_view: Literal["rolled", "staggered"] = "rolled"
    taps: Literal[1, 4] = 4
    attention: Attention = "moving"
    blend_per_class: bool = False
    # The width that each tap is first projected to, or one for all. Setting it makes the head narrow: see `narrow`.
    projection: int | tuple[int, int, int, int] | None = None
    # With "token", a narrow head norms each token alone, so one class's share of a picture cannot shift the others.
    norms: Literal["map", "token"] = "map"
    neck_widths: tuple[int, int] = (512, 256)
    decoder_width: int = 256
    dropout: float = 0.0
    # Not published with the released weights: an estimate from seven Stanford2D3DS depth maps.
    depth_threshold_m: float = 6.4
    # Above 0, only RGB is encoded. Depth and normals are then optional, and go to a depth side of this width.
    depth_side_width: int = 0

    def __post_init__(self) -> None:
        if self.encoder not in ENCODERS:
            raise ValueError(f"encoder must be one of {', '.join(ENCODERS)}, not {self.encoder!r}")
        if self.modalities not in (1, 2, 3):
            raise ValueError(f"modalities must be 1 (RGB), 2 (RGB-D) or 3 (RGB-D-N), not {self.modalities}")
        height, width = self.size
        if width != 2 * height or height <= 0 or (height != 64 and height % 128):
            raise ValueError(f"size must be 2:1, with a height of 64 or a multiple of 128, not {self.size}")
        if self.spec.is_sam and (height, width) != sam.SIZE:
            raise ValueError(f"size must be {sam.SIZE} for a SAM encoder, not {self.size}")
        if self.depth_threshold_m <= 0:
            raise ValueError(f"depth_threshold_m must be above 0, not {self.depth_threshold_m}")
        if self.depth_side_width and not (self.narrow and self.modalities > 1):
            raise ValueError("a depth side needs a narrow head, and 2 or 3 modalities")
        if self.norms == "token" and not self.narrow:
            raise ValueError("norms of each token need a narrow head")
        if self.staggered and not (self.narrow and self.encoded == 1):
            raise ValueError("a staggered second view needs a narrow head that encodes RGB alone")

    @property
    def spec(self) -> EncoderSpec:
        return ENCODERS[self.encoder]

    @property
    def narrow(self) -> bool:
        """A narrow head is small enough to learn from a few dozen panoramas, and knows rows but not columns.

        Its norms have one weight per channel, it sees no padding, it has a bias per row in place of the horizontal
        position code, each neck looks at 3 x 3 tokens, each view fades out towards its own seam, the last
        enlargement comes after the classifier, and its boundaries are then moved onto the photo's edges.
        """
        return self.projection is not None

    @property
    def staggered(self) -> bool:
        """The views' blend is then fixed, so the head can learn from one view at a time."""
        return self.views == 2 and self.second_view == "staggered"

    @property
    def depth_side(self) -> DepthSideConfig | None:
        if not self.depth_side_width:
            return None
        size = (self.size[0] // STRIDE, self.size[1] // STRIDE)
        return DepthSideConfig(
            self.classes, size, width=self.depth_side_width, depth_threshold_m=self.depth_threshold_m
        )

    @property
    def encoded(self) -> int:
        """How many modalities pass through the encoder."""
        return 1 if self.depth_side_width else self.modalities

    @property
    def tap_widths(self) -> tuple[int, ...]:
        """Of the taps in use, which are the last ones."""
        widths = self.projection or self.spec.width
        return ((widths,) * 4 if isinstance(widths, int) else widths)[-self.taps :]

    @property
    def padded(self) -> bool:
        return self.spec.is_sam and not self.narrow

    @property
    def grid(self) -> tuple[int, int]:
        """The taps' rows and columns."""
        columns = self.size[1] // PIXELS_PER_TOKEN
        return columns if self.padded else columns // 2, columns

    @property
    def taps_shape(self) -> tuple[int, ...]:
        """Of one panorama: [V, M, 4, h, w, C]."""
        return self.views, self.encoded, 4, *self.grid, self.spec.width

    def norm(self, width: int, scale: int = 1) -> nn.Module:
        """For a map that is `scale` times the taps' grid."""
        grid = (scale * self.grid[0], scale * self.grid[1])
        return nn.LayerNorm(width) if self.norms == "token" else MapNorm(grid, width, per_element=not self.narrow)

    def empty_encoder(self) -> Encoder:
        """It has no values until `load_pretrained`, so it can never run on random ones."""
        with torch.device("meta"):
            encoder = SamEncoder(self.spec, self.padded) if self.spec.is_sam else DinoEncoder(self.spec, self.size)
        return encoder.requires_grad_(False)

    def depth_image(self, depth: Tensor) -> Tensor:
        """[..., H, W] metres -> [..., 3, H, W]: 255 at the camera, and 0 from the threshold on or where missing."""
        if side := self.depth_side:
            return side.depth_image(depth)
        nearness = 255 * (1 - depth.clamp(max=self.depth_threshold_m) / self.depth_threshold_m)
        return torch.stack([torch.where(depth > 0, nearness, 0)] * 3, dim=-3)
