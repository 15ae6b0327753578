"""The frozen vision transformers. Each turns [N, 3, H, W] images in 0..255 into four [N, h, w, C] taps."""

from panoseg.networks.encoders.dinov2 import DinoEncoder
from panoseg.networks.encoders.sam import SamEncoder
from panoseg.networks.encoders.vit import ENCODERS, EncoderSpec

__all__ = ["ENCODERS", "DinoEncoder", "Encoder", "EncoderSpec", "SamEncoder"]

Encoder = DinoEncoder | SamEncoder
