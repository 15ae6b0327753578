"""What SAM's and DINOv2's vision transformers have in common."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

# ImageNet's, which every backbone here was trained with.
MEAN = (123.675, 116.28, 103.53)
DEVIATION = (58.395, 57.12, 57.375)
PIXELS_PER_TOKEN = 16
# With more at once, the hidden layer leaves a CPU's cache, and each pass over it gets fresh pages from the system.
_MLP_INPUTS_IN_CACHE = 1_000_000


@dataclass(frozen=True)
class EncoderSpec:
    repo: str
    width: int
    blocks: int
    heads: int

    @property
    def is_sam(self) -> bool:
        return self.repo.startswith("facebook/sam-")

    @property
    def tapped(self) -> range:
        """The last block of each quarter. In SAM these are the global blocks."""
        return range(self.blocks // 4 - 1, self.blocks, self.blocks // 4)


ENCODERS = {
    "sam-vit-base": EncoderSpec("facebook/sam-vit-base", 768, 12, 12),
    "sam-vit-large": EncoderSpec("facebook/sam-vit-large", 1024, 24, 16),
    "sam-vit-huge": EncoderSpec("facebook/sam-vit-huge", 1280, 32, 16),
    "dinov2-small": EncoderSpec("facebook/dinov2-small", 384, 12, 6),
    "dinov2-base": EncoderSpec("facebook/dinov2-base", 768, 12, 12),
}


def read_picture(path: Path, size: tuple[int, int]) -> Tensor:
    """One of the package's own pictures, as an encoder's input [1, 3, H, W]."""
    with Image.open(path) as picture:
        pixels = np.array(picture.convert("RGB").resize(size[::-1], Image.Resampling.LANCZOS))
    return torch.from_numpy(pixels).permute(2, 0, 1)[None].float()


class PatchEmbedding(nn.Module):
    """Standardises the pixels and embeds each patch."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, patch: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Conv2d(3, width, patch, stride=patch)
        self.register_buffer("mean", torch.tensor(MEAN, device="cpu")[:, None, None], persistent=False)
        self.register_buffer("deviation", torch.tensor(DEVIATION, device="cpu")[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        # Sixteen bits would cut a smooth depth image into bands.
        with torch.autocast(images.device.type, enabled=False):
            tokens: Tensor = self.projection((images - self.mean) / self.deviation)
        return tokens.permute(0, 2, 3, 1).contiguous()  # [N, h, w, C]


class Block(nn.Module):
    """A pre-norm transformer block, less its attention pattern. The residual stays float32 under autocast."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.heads = spec.heads
        self.norm1 = nn.LayerNorm(spec.width, eps=1e-6)
        self.qkv = nn.Linear(spec.width, 3 * spec.width)
        self.proj = nn.Linear(spec.width, spec.width)
        self.norm2 = nn.LayerNorm(spec.width, eps=1e-6)
        self.fc1 = nn.Linear(spec.width, 4 * spec.width)
        self.fc2 = nn.Linear(4 * spec.width, spec.width)

    def split_heads(self, qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[N, tokens, 3C] -> q, k and v, each [N, heads, tokens, C / heads]."""
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        return q, k, v

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        """Everything after the attention."""
        x = x + self.proj(attended)
        if not x.is_cpu or torch.compiler.is_compiling() or x.numel() <= _MLP_INPUTS_IN_CACHE:
            return self._mlp(x)
        return torch.cat([self._mlp(part) for part in x.chunk(-(-x.numel() // _MLP_INPUTS_IN_CACHE), dim=1)], dim=1)

    def _mlp(self, x: Tensor) -> Tensor:
        return torch.add(x, self.fc2(F.gelu(self.fc1(self.norm2(x)))))
