"""Plain modules from images [B, M, 3, H, W] in 0..255 to logits [B, K, H, W], for training and serving."""

from collections.abc import Callable

import torch
from torch import Tensor

from panoseg.networks.depth_side import DepthAlone, DepthSideConfig
from panoseg.networks.panosamic import PanoSAMic, PanoSAMicConfig
from panoseg.networks.rel_sf4pass import RelSF4Pass, RelSF4PassConfig

__all__ = [
    "ARCHITECTURES",
    "MODALITIES",
    "Config",
    "DepthSideConfig",
    "Network",
    "PanoSAMicConfig",
    "RelSF4PassConfig",
    "architecture_of",
    "build",
    "needed_modalities",
    "network_input",
    "sam_encoder",
]

Config = PanoSAMicConfig | RelSF4PassConfig | DepthSideConfig
Network = PanoSAMic | RelSF4Pass | DepthAlone

ARCHITECTURES: dict[str, tuple[type[Config], Callable[..., Network]]] = {
    "panosamic": (PanoSAMicConfig, PanoSAMic),
    "rel-sf4pass": (RelSF4PassConfig, RelSF4Pass),
    "depth-side": (DepthSideConfig, DepthAlone),
}
MODALITIES = ("rgb", "depth", "normals")


def architecture_of(config: Config) -> str:
    return next(name for name, (config_type, _) in ARCHITECTURES.items() if isinstance(config, config_type))


def needed_modalities(config: Config) -> int:
    """The fewest that a network takes. `config.modalities` is the most."""
    if isinstance(config, PanoSAMicConfig):
        return config.encoded
    return 2 if isinstance(config, DepthSideConfig) else config.modalities


def sam_encoder(config: Config) -> str | None:
    """The name of the SAM that the network runs, if any. Refinement then starts from its last tap."""
    return config.encoder if isinstance(config, PanoSAMicConfig) and config.spec.is_sam else None


def build(config: Config, pretrained: bool = True) -> Network:
    """A network to train, or to load a checkpoint into. `pretrained` fills its backbones from the hub."""
    network = ARCHITECTURES[architecture_of(config)][1](config)
    if pretrained:
        network.load_pretrained()
    return network


def network_input(config: Config, rgb: Tensor, depth: Tensor | None = None, normals: Tensor | None = None) -> Tensor:
    """[M, 3, H, W] from uint8 [H, W, 3] images and depth [H, W] in metres: those given, up to `config.modalities`."""
    images = [rgb.permute(2, 0, 1).float()]
    if config.modalities > 1 and depth is not None:
        images.append(config.depth_image(depth).float())
        if config.modalities > 2 and normals is not None:
            images.append(normals.permute(2, 0, 1).float())
    return torch.stack(images)
