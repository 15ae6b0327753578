"""Depth for any RGB network. A small network, the depth side, corrects its coarse logits wherever there is depth."""

from panoseg.networks.depth.rel_side import RelSideConfig
from panoseg.networks.depth.shape_side import ShapeSideConfig
from panoseg.networks.depth.wrapper import WithDepthConfig, with_blanks

__all__ = ["RelSideConfig", "ShapeSideConfig", "WithDepthConfig", "with_blanks"]
