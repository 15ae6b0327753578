"""What panoseg is measured against: Meta's segment-anything and transformers' SAM, with the same weights."""

import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from panoseg import cache
from panoseg.networks.encoders import ENCODERS
from panoseg.networks.encoders.vit import DEVIATION, MEAN
from panoseg.networks.weights import pretrained, renamed

TESTS = Path(__file__).parents[1] / "tests"
ROOM = TESTS / "data/room"
ROOM_UPLOADS = [ROOM / name for name in ("rgb.png", "depth_mm.png", "normals.png")]
SHORT_NAMES = {"sam-vit-base": "vit_b", "sam-vit-large": "vit_l", "sam-vit-huge": "vit_h"}

_META_NAMES = {
    r"^vision_encoder\.layers": "image_encoder.blocks",
    r"^vision_encoder": "image_encoder",
    r"patch_embed\.projection": "patch_embed.proj",
    r"neck\.conv1": "neck.0",
    r"neck\.layer_norm1": "neck.1",
    r"neck\.conv2": "neck.2",
    r"neck\.layer_norm2": "neck.3",
    r"mask_embed\.conv1": "mask_downscaling.0",
    r"mask_embed\.layer_norm1": "mask_downscaling.1",
    r"mask_embed\.conv2": "mask_downscaling.3",
    r"mask_embed\.layer_norm2": "mask_downscaling.4",
    r"mask_embed\.conv3": "mask_downscaling.6",
    r"upscale_conv1": "output_upscaling.0",
    r"upscale_layer_norm": "output_upscaling.1",
    r"upscale_conv2": "output_upscaling.3",
    r"\.layer_norm": ".norm",
    r"\.point_embed\.": ".point_embeddings.",
    r"^shared_image_embedding\.positional_embedding": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    r"layers\.0\.(?=weight|bias)": "layers.1.",
    r"proj_in": "layers.0",
    r"proj_out": "layers.2",
}


def segment_anything(encoder: str) -> nn.Module:
    from segment_anything import sam_model_registry

    sam = sam_model_registry[SHORT_NAMES[encoder]]()
    state = renamed(pretrained(ENCODERS[encoder].repo), _META_NAMES)
    sam.load_state_dict({name: state[name] for name in sam.state_dict()})
    return sam.eval().requires_grad_(False)


def model_sized(photo: Path) -> np.ndarray:
    with Image.open(photo) as image:
        return np.array(image.convert("RGB").resize((1024, 512), Image.Resampling.LANCZOS))


def padded_views(photo: Path) -> Tensor:
    """[2, 3, 1024, 1024], as the PanoSAMic authors feed SAM."""
    image = ((torch.tensor(model_sized(photo)) - torch.tensor(MEAN)) / torch.tensor(DEVIATION)).permute(2, 0, 1)
    return F.pad(torch.stack([image, image.roll(512, -1)]), (0, 0, 0, 512))


def seeded_head(encoder: str, modalities: int) -> Path:
    """A head of the released shapes and seeded values. Its labels mean nothing, but its cost is the real one."""
    sys.path.append(str(TESTS))
    from seeded import write_seeded

    path = cache.folder() / "benchmarks" / f"seeded-{encoder}-{modalities}.safetensors"
    return path if path.exists() else write_seeded(path, SHORT_NAMES[encoder], modalities)
