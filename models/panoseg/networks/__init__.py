"""The networks, for training and serving alike. `interface` says what each must do, and this registry names them."""

from panoseg.networks.compact import CompactConfig
from panoseg.networks.depth import RelSideConfig, ShapeSideConfig, WithDepthConfig
from panoseg.networks.interface import MODALITIES, Config, Network
from panoseg.networks.panosamic import PanoSAMicConfig
from panoseg.networks.rel_sf4pass import RelSF4PassConfig

__all__ = [
    "ARCHITECTURES",
    "MODALITIES",
    "CompactConfig",
    "Config",
    "Network",
    "PanoSAMicConfig",
    "RelSF4PassConfig",
    "RelSideConfig",
    "ShapeSideConfig",
    "WithDepthConfig",
]

ARCHITECTURES: dict[str, type[Config]] = {
    "panosamic": PanoSAMicConfig,
    "compact": CompactConfig,
    "rel-sf4pass": RelSF4PassConfig,
    "depth-side": RelSideConfig,
    "shape-side": ShapeSideConfig,
}
