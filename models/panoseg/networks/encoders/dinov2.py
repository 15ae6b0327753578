"""DINOv2 for one fixed image size."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.encoders.attention import attention
from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN, Block, EncoderSpec, PatchEmbedding
from panoseg.networks.weights import pretrained

PATCH = 14


class DinoBlock(Block):
    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.split_heads(self.qkv(self.norm1(x)))
        return self.finish(x, attention(q, k, v, q.shape[-1] ** -0.5).transpose(1, 2).flatten(2))


class DinoEncoder(nn.Module):
    """Shrinks images by 14/16, so that its token grid is the same as SAM's."""

    def __init__(self, spec: EncoderSpec, size: tuple[int, int]) -> None:
        super().__init__()
        self.spec = spec
        self.grid = (size[0] // PIXELS_PER_TOKEN, size[1] // PIXELS_PER_TOKEN)
        self.patches = PatchEmbedding(PATCH, spec.width)
        self.positions = nn.Parameter(torch.zeros(1, *self.grid, spec.width))
        self.class_token = nn.Parameter(torch.zeros(1, 1, spec.width))
        self.blocks = nn.ModuleList(DinoBlock(spec) for _ in range(spec.blocks))

    def forward(self, images: Tensor) -> list[Tensor]:
        images = F.interpolate(images, (self.grid[0] * PATCH, self.grid[1] * PATCH), mode="bicubic")
        x = (self.patches(images) + self.positions).flatten(1, 2)
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], dim=1)  # [N, 1 + h w, C]
        taps = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.spec.tapped:
                taps.append(x[:, 1:].unflatten(1, self.grid))
        return taps

    def load_pretrained(self) -> None:
        source = pretrained(self.spec.repo)
        positions = source["embeddings.position_embeddings"]
        side = round((positions.shape[1] - 1) ** 0.5)
        square = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)  # [1, C, side, side]
        state = {
            "positions": F.interpolate(square, self.grid, mode="bicubic").permute(0, 2, 3, 1).contiguous(),
            "class_token": source["embeddings.cls_token"] + positions[:, :1],
        }
        for part in ("weight", "bias"):
            state[f"patches.projection.{part}"] = source[f"embeddings.patch_embeddings.projection.{part}"]
            for index in range(self.spec.blocks):
                block = _block_state(source, f"encoder.layer.{index}", part)
                state |= {f"blocks.{index}.{name}.{part}": tensor for name, tensor in block.items()}
        self.load_state_dict(state, assign=True)


def _block_state(source: dict[str, Tensor], layer: str, part: str) -> dict[str, Tensor]:
    """One block's weights or biases, with q, k and v joined and each layer scale folded into the layer before it."""

    def read(name: str) -> Tensor:
        return source[f"{layer}.{name}.{part}"]

    def scaled(name: str, scale: str) -> Tensor:
        factor = source[f"{layer}.{scale}.lambda1"]
        return read(name) * (factor[:, None] if part == "weight" else factor)

    return {
        "norm1": read("norm1"),
        "qkv": torch.cat([read(f"attention.attention.{name}") for name in ("query", "key", "value")]),
        "proj": scaled("attention.output.dense", "layer_scale1"),
        "norm2": read("norm2"),
        "fc1": read("mlp.fc1"),
        "fc2": scaled("mlp.fc2", "layer_scale2"),
    }
