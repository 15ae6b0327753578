"""A small network that reads REL, and corrects an RGB model's labels wherever a gate trusts it."""

from panoseg.networks.depth_side.config import DepthSideConfig
from panoseg.networks.depth_side.network import DepthAlone, DepthSide, with_blanks

__all__ = ["DepthAlone", "DepthSide", "DepthSideConfig", "with_blanks"]
