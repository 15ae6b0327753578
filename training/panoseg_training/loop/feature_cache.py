"""A frozen encoder's features, kept on disk so that each panorama is encoded once for all runs and folds."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from panoseg.files import atomic_path
from panoseg.networks.encoders import Frozen


def feature_path(folder: Path, frozen: Frozen, images: Tensor) -> Path:
    """The file for the network input `images` [M,3,H,W].

    Its name is a hash of the pixels, so it changes with the size, modalities, depth settings and augmentation.
    """
    kind = f"{frozen.encoder.kind}-views{frozen.views.count}" + f"-last{frozen.maps}" * (frozen.maps < 4)
    digest = hashlib.sha256(repr(tuple(images.shape)).encode())
    digest.update(images.contiguous().numpy().data)
    return folder / kind / f"{digest.hexdigest()[:32]}.safetensors"


def write_features(features: Tensor, path: Path) -> None:
    """Stores one panorama's features [views, modalities, feature maps, h, w, C]."""
    with atomic_path(path) as partial:
        save_file({"taps": features.to("cpu", torch.bfloat16).contiguous()}, partial)


def read_features(path: Path) -> Tensor:
    """The features as bfloat16, memory-mapped."""
    return load_file(path)["taps"]
