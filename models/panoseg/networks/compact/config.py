"""The settings of the compact network, which are PanoSAMic's and a few more."""

from dataclasses import dataclass
from typing import Literal

from panoseg.networks.compact.network import Compact
from panoseg.networks.encoders import ENCODERS, EncoderConfig, Frozen
from panoseg.networks.encoders.views import STAGGERED, Views
from panoseg.networks.interface import Network
from panoseg.networks.panosamic import PanoSAMicConfig


@dataclass(frozen=True)
class CompactConfig(PanoSAMicConfig):
    projection: int | tuple[int, int, int, int] = 128
    """The width that each of the four feature maps is first reduced to, or one width for all."""
    second_view: Literal["rolled", "staggered"] = "rolled"
    norms: Literal["map", "token"] = "map"
    """With "token", each token is normed alone, so one class's share of a picture cannot shift the others."""
    squeeze_poles: bool = False
    attend_by_halves: bool = False
    edges: Literal["colour", "learnt"] = "colour"
    added: tuple[int, ...] = ()
    """The last classes may have been added to a trained head. This counts those of each addition."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frozen.views == STAGGERED and self.modalities > 1:
            raise ValueError("a staggered second view needs a head that encodes RGB alone")
        if (self.squeeze_poles or self.attend_by_halves) and ENCODERS[self.encoder].is_sam:
            raise ValueError("squeeze_poles and attend_by_halves need a DINOv2 encoder")

    def build(self) -> Network:
        return Compact(self)

    @property
    def frozen(self) -> Frozen:
        views = STAGGERED if (self.views, self.second_view) == (2, "staggered") else Views(self.views)
        encoder = EncoderConfig(self.encoder, self.size, squeezed=self.squeeze_poles, halved=self.attend_by_halves)
        return Frozen(encoder, views, self.modalities, self.taps)

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the feature maps in use, after their projection."""
        return ((self.projection,) * 4 if isinstance(self.projection, int) else self.projection)[-self.taps :]
