"""A frozen encoder's taps, kept on disk so that each panorama is encoded once for all runs and folds."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from panoseg.files import atomic_path
from panoseg.networks.panosamic import PanoSAMicConfig


def feature_path(folder: Path, config: PanoSAMicConfig, images: Tensor) -> Path:
    """The file for the network input `images` [M,3,H,W].

    The name is a hash of the pixels, so it follows the size, the modalities, the depth settings and the augmentation.
    """
    encoder = f"{config.encoder}{'-padded' if config.padded else ''}-views{config.views}"
    encoder += "-staggered" * config.staggered
    digest = hashlib.sha256(repr(tuple(images.shape)).encode())
    digest.update(images.contiguous().numpy().data)
    return folder / encoder / f"{digest.hexdigest()[:32]}.safetensors"


def write_features(taps: Tensor, path: Path) -> None:
    """Stores one panorama's taps [V,M,4,h,w,C]."""
    with atomic_path(path) as partial:
        save_file({"taps": taps.to("cpu", torch.bfloat16).contiguous()}, partial)


def read_features(path: Path) -> Tensor:
    """The taps as bfloat16, memory-mapped."""
    return load_file(path)["taps"]
