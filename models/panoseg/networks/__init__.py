"""Plain modules from images [B, M, 3, H, W] in 0..255 to logits [B, K, H, W], for training and serving."""

import torch
from torch import Tensor

from panoseg.networks.panosamic import PanoSAMic, PanoSAMicConfig
from panoseg.networks.rel_sf4pass import RelSF4Pass, RelSF4PassConfig

__all__ = [
    "ARCHITECTURES",
    "MODALITIES",
    "Config",
    "Network",
    "PanoSAMicConfig",
    "RelSF4PassConfig",
    "architecture_of",
    "build",
    "network_input",
]

Config = PanoSAMicConfig | RelSF4PassConfig
Network = PanoSAMic | RelSF4Pass

ARCHITECTURES: dict[str, tuple[type[Config], type[Network]]] = {
    "panosamic": (PanoSAMicConfig, PanoSAMic),
    "rel-sf4pass": (RelSF4PassConfig, RelSF4Pass),
}
MODALITIES = ("rgb", "depth", "normals")


def architecture_of(config: Config) -> str:
    return next(name for name, (config_type, _) in ARCHITECTURES.items() if isinstance(config, config_type))


def build(config: Config, pretrained: bool = True) -> Network:
    """A network to train, or to load a checkpoint into. `pretrained` fills its backbones from the hub."""
    network = PanoSAMic(config) if isinstance(config, PanoSAMicConfig) else RelSF4Pass(config)
    if pretrained:
        network.load_pretrained()
    return network


def network_input(config: Config, rgb: Tensor, depth: Tensor | None = None, normals: Tensor | None = None) -> Tensor:
    """[M, 3, H, W] from uint8 [H, W, 3] images and depth [H, W] in metres, which must cover `config.modalities`."""
    images = [rgb.permute(2, 0, 1).float()]
    if config.modalities > 1:
        assert depth is not None
        images.append(config.depth_image(depth).float())
    if config.modalities > 2:
        assert normals is not None
        images.append(normals.permute(2, 0, 1).float())
    return torch.stack(images)
