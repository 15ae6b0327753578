"""The frozen vision transformers.

Each cuts an image into squares of 16 pixels, called tokens, and describes each token by C numbers. It gives four such
feature maps, [N, h, w, C], from four depths of its blocks. Recipes and exports call these maps taps.
"""

from panoseg.networks.encoders.dinov2 import DinoEncoder
from panoseg.networks.encoders.frozen import Encoder, EncoderConfig, Frozen
from panoseg.networks.encoders.sam import SamEncoder
from panoseg.networks.encoders.vit import ENCODERS, EncoderSpec

__all__ = ["ENCODERS", "DinoEncoder", "Encoder", "EncoderConfig", "EncoderSpec", "Frozen", "SamEncoder"]
