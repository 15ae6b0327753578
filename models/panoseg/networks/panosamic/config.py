"""The settings of a PanoSAMic network. The defaults are those of the released heads, and the rest are its ablations."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from panoseg.networks.encoders import ENCODERS, EncoderConfig, Frozen, sam
from panoseg.networks.encoders.views import Views
from panoseg.networks.interface import Config, Network
from panoseg.networks.panosamic.attention import Attention
from panoseg.networks.panosamic.network import STRIDE, PanoSAMic


@dataclass(frozen=True)
class PanoSAMicConfig(Config):
    encoder: str
    classes: int
    modalities: int = 1
    size: tuple[int, int] = sam.SIZE
    views: Literal[1, 2] = 2
    taps: Literal[1, 2, 3, 4] = 4
    """How many of the encoder's four feature maps are used, counted from the last."""
    attention: Attention = "moving"
    blend_per_class: bool = False
    neck_widths: tuple[int, int] = (512, 256)
    decoder_width: int = 256
    dropout: float = 0.0
    depth_threshold_m: float = 6.4
    """It was not published with the released weights. This is an estimate from seven Stanford2D3DS depth maps."""
    normal_axes: Literal["panoseg", "unknown"] = "panoseg"
    """The released heads learnt from Stanford2D3DS's stored normals, whose axes could not be confirmed."""

    stride: ClassVar[int] = STRIDE

    def __post_init__(self) -> None:
        if self.encoder not in ENCODERS:
            raise ValueError(f"encoder must be one of {', '.join(ENCODERS)}, not {self.encoder!r}")
        if self.modalities not in (1, 2, 3):
            raise ValueError(f"modalities must be 1 (RGB), 2 (RGB-D) or 3 (RGB-D-N), not {self.modalities}")
        height, width = self.size
        if width != 2 * height or height <= 0 or (height != 64 and height % 128):
            raise ValueError(f"size must be 2:1, with a height of 64 or a multiple of 128, not {self.size}")
        if ENCODERS[self.encoder].is_sam and (height, width) != sam.SIZE:
            raise ValueError(f"size must be {sam.SIZE} for a SAM encoder, not {self.size}")
        if self.depth_threshold_m <= 0:
            raise ValueError(f"depth_threshold_m must be above 0, not {self.depth_threshold_m}")

    def build(self) -> Network:
        return PanoSAMic(self)

    @property
    def frozen(self) -> Frozen:
        encoder = EncoderConfig(self.encoder, self.size, padded=ENCODERS[self.encoder].is_sam)
        return Frozen(encoder, Views(self.views), self.modalities, self.taps)

    @property
    def derives_normals(self) -> bool:
        return self.normal_axes == "panoseg"

    def depth_image(self, depth: Tensor) -> Tensor:
        """It is 255 at the camera, and 0 from the threshold on and where depth is missing."""
        nearness = 255 * (1 - depth.clamp(max=self.depth_threshold_m) / self.depth_threshold_m)
        return torch.stack([torch.where(depth > 0, nearness, 0)] * 3, dim=-3)
