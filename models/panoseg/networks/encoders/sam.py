"""SAM's image encoder for 512 x 1024 panoramas.

SAM pads a panorama to a square, so half of its 64 rows of tokens are padding. Rows 42 to 63 share no window with the
picture and barely depend on it. After `reuse_padding` they are not computed: their values are those that they had for
one fixed panorama, the stand-in.
"""

import torch
from torch import Tensor, nn

from panoseg import cache, catalog, hub
from panoseg.networks.encoders import int8
from panoseg.networks.encoders.relative_attention import relative_attention
from panoseg.networks.encoders.vit import Block, EncoderSpec, PatchEmbedding, read_picture
from panoseg.networks.weights import pretrained, renamed

SIZE = (512, 1024)
SIDE = 64
WINDOW = 14
LIVE_ROWS = 3 * WINDOW
STAND_IN = catalog.BUNDLED / "sample.jpg"
# The error that integers may bring to the blocks' outputs. With the other shortcuts, logits then stay within 2%.
INT8_BUDGET = 0.026

_NAMES = {
    r"^vision_encoder\.": "",
    r"^layers\.": "blocks.",
    r"^patch_embed\.": "patches.",
    r"^pos_embed": "positions",
    r"layer_norm": "norm",
    r"mlp\.lin": "fc",
    r"attn\.": "",
    r"rel_pos_h": "row_table",
    r"rel_pos_w": "column_table",
}


class SamBlock(Block):
    def __init__(self, spec: EncoderSpec, side: int) -> None:
        super().__init__(spec)
        self.side = side
        self.row_table = nn.Parameter(torch.zeros(2 * side - 1, spec.width // spec.heads))
        self.column_table = nn.Parameter(torch.zeros(2 * side - 1, spec.width // spec.heads))

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return relative_attention(q, k, v, self.side, self.row_table.to(q.dtype), self.column_table.to(q.dtype))


class WindowBlock(SamBlock):
    """Each token attends to its own window of 14 x 14. Blank tokens fill the windows at the right and the bottom."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec, WINDOW)
        self.blank_qkv = nn.Parameter(torch.zeros(3 * spec.width))

    def forward(self, x: Tensor) -> Tensor:
        count, rows, columns, width = x.shape
        down, across = -(-rows // WINDOW), -(-columns // WINDOW)
        # SAM pads with zeros and then projects. Projecting first does less work: a blank token's qkv is the bias.
        qkv = self.qkv(self.norm1(x))
        blank = self.blank_qkv.to(qkv.dtype)
        qkv = torch.cat([qkv, blank.expand(count, rows, across * WINDOW - columns, -1)], dim=2)
        if rows % WINDOW:
            qkv = torch.cat([qkv, blank.expand(count, down * WINDOW - rows, across * WINDOW, -1)], dim=1)
        windows = qkv.view(count, down, WINDOW, across, WINDOW, -1).transpose(2, 3).reshape(-1, WINDOW**2, 3 * width)
        attended = self.attend(*self.split_heads(windows)).view(count, down, across, WINDOW, WINDOW, width)
        attended = attended.transpose(2, 3).reshape(count, down * WINDOW, across * WINDOW, width)
        return self.finish(x, attended[:, :rows, :columns].contiguous())


class GlobalBlock(SamBlock):
    """Each token attends to all tokens."""

    # What the reused rows hold here: their qkv, [1, tokens, 3C], and their output, [1, rows, 64, C].
    padding_qkv: Tensor | None
    padding_output: Tensor | None

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec, SIDE)
        self.register_buffer("padding_qkv", None, persistent=False)
        self.register_buffer("padding_output", None, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.split_heads(self.qkv(self.norm1(x)).flatten(1, 2))
        if self.padding_qkv is not None:
            _, padding_k, padding_v = self.split_heads(self.padding_qkv.to(k.dtype).expand(x.shape[0], -1, -1))
            k, v = torch.cat([k, padding_k], dim=2), torch.cat([v, padding_v], dim=2)
        return self.finish(x, self.attend(q, k, v).view(x.shape))


class SamEncoder(nn.Module):
    """Feature maps have 64 rows when `padded`, as the released heads expect, and the picture's 32 otherwise."""

    def __init__(self, spec: EncoderSpec, padded: bool = True) -> None:
        super().__init__()
        self.spec, self._cache_name = spec, spec.repo.partition("/")[2]
        self.rows = SIDE if padded else SIDE // 2
        self.patches = PatchEmbedding(16, spec.width)
        self.positions = nn.Parameter(torch.zeros(1, SIDE, SIDE, spec.width))
        self.blocks = nn.ModuleList(
            GlobalBlock(spec) if index in spec.tapped else WindowBlock(spec) for index in range(spec.blocks)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.embed(images)
        maps = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.spec.tapped:
                maps.append(self.feature_map(index, x))
        return maps

    def feature_map(self, index: int, output: Tensor) -> Tensor:
        """A global block's output, with the reused rows below it."""
        padding = self.blocks[index].padding_output
        if not isinstance(padding, Tensor):
            return output
        return torch.cat([output, padding.expand(output.shape[0], -1, -1, -1)], dim=1)

    def embed(self, images: Tensor) -> Tensor:
        x: Tensor = self.patches(images)
        assert self.patches.projection.bias is not None
        blank = self.patches.projection.bias.expand(x.shape[0], self.rows - x.shape[1], SIDE, -1)
        return torch.cat([x, blank], dim=1) + self.positions[:, : self.rows]

    def load_pretrained(self) -> None:
        source = pretrained(self.spec.repo, ("vision_encoder.layers", "vision_encoder.p"))
        state = renamed(source, _NAMES)
        for index in set(range(self.spec.blocks)) - set(self.spec.tapped):
            state[f"blocks.{index}.blank_qkv"] = state[f"blocks.{index}.qkv.bias"].clone()
        self.load_state_dict(state, assign=True)

    def use_int8(self) -> None:
        """Load the pretrained weights, with 8-bit linear layers in as many blocks as `INT8_BUDGET` allows."""

        def quantise() -> dict[str, Tensor]:
            x = self.embed(read_picture(STAND_IN, SIZE))[:, :LIVE_ROWS]
            return int8.state_within(INT8_BUDGET, self.blocks, x)

        self.load_pretrained()
        self._cache_name += int8.integers_suffix()
        int8.load_state(self.blocks, cache.tensors(self._cache_name, hub.revision(self.spec.repo), quantise))

    def reuse_padding(self) -> None:
        """Compute only the rows that share a window with the picture from now on. The rest are cached on disk."""
        if self.rows != SIDE:
            return
        device = self.positions.device
        dtype = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else torch.float32
        entry = f"{self._cache_name}-padding-{dtype}"
        for name, tensor in cache.tensors(entry, hub.revision(self.spec.repo), self._stand_in_padding).items():
            index, buffer = name.split(".")
            setattr(self.blocks[int(index)], buffer, tensor.to(device))
        self.rows = LIVE_ROWS

    @torch.no_grad()
    def _stand_in_padding(self) -> dict[str, Tensor]:
        x = self.embed(read_picture(STAND_IN, SIZE).to(self.positions))
        padding = {}
        for index, block in enumerate(self.blocks):
            before, x = x, block(x)
            if isinstance(block, GlobalBlock):
                padding[f"{index}.padding_qkv"] = block.qkv(block.norm1(before[:, LIVE_ROWS:])).flatten(1, 2).float()
                padding[f"{index}.padding_output"] = x[:, LIVE_ROWS:].clone()
        return padding
