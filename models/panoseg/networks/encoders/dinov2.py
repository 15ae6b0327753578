"""DINOv2's encoder."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg import cache, catalog, hub
from panoseg.networks.encoders import int8
from panoseg.networks.encoders.attention import attention
from panoseg.networks.encoders.halves import Halves
from panoseg.networks.encoders.squeeze import bands_of
from panoseg.networks.encoders.vit import PIXELS_PER_TOKEN, Block, EncoderSpec, PatchEmbedding, read_picture
from panoseg.networks.weights import pretrained

PATCH = 14
# The side of the square of tokens that DINOv2 learnt its positions on.
LEARNT_SIDE = 37
CALIBRATION_SIZE = (192, 384)


class DinoBlock(Block):
    def forward(self, x: Tensor) -> Tensor:
        return self.finish(x, self.attend(self.qkv(self.norm1(x))))

    def attend(self, qkv: Tensor) -> Tensor:
        q, k, v = self.split_heads(qkv)
        return attention(q, k, v, q.shape[-1] ** -0.5).transpose(1, 2).flatten(2)

    def attend_for_onnx(self, qkv: Tensor) -> Tensor:
        """ONNX Runtime's own operator, which is faster than the standard one. It can be exported, but not run."""
        q, k, v = qkv.chunk(3, dim=-1)
        name, operator = "com.microsoft::MultiHeadAttention", torch.onnx.ops.symbolic
        return operator(name, (q, k, v), {"num_heads": self.heads}, dtype=q.dtype, shape=q.shape, version=1)


class DinoEncoder(nn.Module):
    """Shrinks images by 14/16, so that its token grid is the same as SAM's.

    It is made for panoramas of one size, which it may squeeze and halve. A picture of any other size is encoded whole.
    """

    def __init__(self, spec: EncoderSpec, size: tuple[int, int], squeezed: bool = False, halved: bool = False) -> None:
        super().__init__()
        self.spec = spec
        self.grid = (size[0] // PIXELS_PER_TOKEN, size[1] // PIXELS_PER_TOKEN)
        self.bands = bands_of(self.grid, PATCH) if squeezed else []
        self._band_modules = nn.ModuleList(self.bands)
        row_lengths = [band.kept for band in self.bands for _ in band.rows] or [self.grid[1]] * self.grid[0]
        self.halves = Halves(row_lengths) if halved else None
        self.patches = PatchEmbedding(PATCH, spec.width)
        self.learnt_positions = nn.Parameter(torch.zeros(1, spec.width, LEARNT_SIDE, LEARNT_SIDE))
        self.positions = nn.Parameter(torch.zeros(1, *self.grid, spec.width))
        self.class_token = nn.Parameter(torch.zeros(1, 1, spec.width))
        self.blocks = nn.ModuleList(DinoBlock(spec) for _ in range(spec.blocks))

    def forward(self, images: Tensor) -> list[Tensor]:
        grid = (images.shape[2] // PIXELS_PER_TOKEN, images.shape[3] // PIXELS_PER_TOKEN)
        x = self._embed(F.interpolate(images, (grid[0] * PATCH, grid[1] * PATCH), mode="bicubic"), grid)
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], dim=1)  # [N, 1 + tokens, C]
        halves, maps = self.halves if grid == self.grid else None, []
        x = halves.split(x) if halves else x
        for index, block in enumerate(self.blocks):
            x = halves.through(block, x, turned=index % 2 == 1) if halves else block(x)
            if index in self.spec.tapped:
                maps.append(self._as_map(halves.tokens(x) if halves else x[:, 1:], grid))
        return maps

    def _embed(self, images: Tensor, grid: tuple[int, int]) -> Tensor:
        if not (self.bands and grid == self.grid):
            positions = self.positions if grid == self.grid else _resized(self.learnt_positions, grid)
            return torch.flatten(self.patches(images) + positions, 1, 2)
        with torch.autocast(images.device.type, enabled=False):
            bands = [self.patches(band.pixels(images)) + band.positions(self.positions) for band in self.bands]
        return torch.cat([band.flatten(1, 2) for band in bands], dim=1)

    def _as_map(self, tokens: Tensor, grid: tuple[int, int]) -> Tensor:
        if not (self.bands and grid == self.grid):
            return torch.unflatten(tokens, 1, grid)
        # A few tokens are far longer than the rest, and would drown the neighbours that they are mixed with.
        parts = F.layer_norm(tokens, tokens.shape[-1:]).split([len(band.rows) * band.kept for band in self.bands], 1)
        return torch.cat([band.restore(part).float() for band, part in zip(self.bands, parts, strict=True)], dim=1)

    def reuse_padding(self) -> None:
        """DINOv2 has no padding."""

    def use_int8(self) -> None:
        """Load the pretrained weights with 8-bit linear layers. Once these are cached, the floats are never read."""

        def quantise() -> dict[str, Tensor]:
            self.load_pretrained()
            picture = read_picture(catalog.BUNDLED / "sample.jpg", CALIBRATION_SIZE)
            return int8.quantised_state(self, partial(self, picture))

        name = self.spec.repo.partition("/")[2] + int8.integers_suffix()
        state = cache.tensors(name, hub.revision(self.spec.repo), quantise)
        int8.load_state(self, state | {"positions": _resized(state["learnt_positions"], self.grid)})

    def load_pretrained(self) -> None:
        source = pretrained(self.spec.repo)
        positions = source["embeddings.position_embeddings"]
        square = positions[:, 1:].unflatten(1, (LEARNT_SIDE, LEARNT_SIDE)).permute(0, 3, 1, 2)
        state = {
            "learnt_positions": square,
            "positions": _resized(square, self.grid),
            "class_token": source["embeddings.cls_token"] + positions[:, :1],
        }
        for part in ("weight", "bias"):
            state[f"patches.projection.{part}"] = source[f"embeddings.patch_embeddings.projection.{part}"]
            for index in range(self.spec.blocks):
                block = _block_state(source, f"encoder.layer.{index}", part)
                state |= {f"blocks.{index}.{name}.{part}": tensor for name, tensor in block.items()}
        self.load_state_dict(state, assign=True)


def _resized(positions: Tensor, grid: tuple[int, int]) -> Tensor:
    return F.interpolate(positions, grid, mode="bicubic").permute(0, 2, 3, 1).contiguous()  # [1, h, w, C]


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
