"""REL-SF4PASS (Li, Bao, Chen and Li, arXiv 2601.16788): CMX on RGB and REL, over gated regions of the panorama."""

from panoseg.networks.rel_sf4pass.config import RelSF4PassConfig

__all__ = ["RelSF4PassConfig"]
