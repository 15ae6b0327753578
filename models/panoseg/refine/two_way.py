"""SAM's two-way transformer, in which a prompt's tokens and the image's tokens take turns to attend to each other.

A prompt has seven tokens and the image thousands. So where SAM multiplies the image's tokens by a matrix, this
multiplies the prompt's by its transpose, which gives the same attention for less work.

Shapes: P prompts, T = 7 tokens each, N image tokens, 8 heads of D = 16 channels.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.refine.products import batched

WIDTH = 256
HEADS = 8
# The tokens that are read in the end: the predicted IoU, and SAM's three masks for an ambiguous prompt.
ANSWERS = [0, 2, 3, 4]


@dataclass(frozen=True)
class ImageTokens:
    # For the first attention, which all prompts share: the keys and values of every token, [1, 8, all, D].
    keys: Tensor
    values: Tensor
    # For the later ones: a sample of the tokens, [N, 256], and the log of how many each one stands for, [N].
    tokens: Tensor
    log_weights: Tensor
    # Per cross attention, the part of the image's keys or queries that no prompt changes: [8, N, D].
    fixed: dict[Attention, Tensor]


def _heads(x: Tensor) -> Tensor:
    return torch.unflatten(x, -1, (HEADS, -1)).transpose(-3, -2)


class Attention(nn.Module):
    """`seen` is the image as each prompt has changed it, [P, N, 256], or None while all prompts still share it."""

    def __init__(self, inner: int = WIDTH // 2) -> None:
        super().__init__()
        self.scale = (inner // HEADS) ** -0.5
        self.q_proj = nn.Linear(WIDTH, inner)
        self.k_proj = nn.Linear(WIDTH, inner)
        self.v_proj = nn.Linear(WIDTH, inner)
        self.out_proj = nn.Linear(inner, WIDTH)

    def among_tokens(self, placed: Tensor, tokens: Tensor) -> Tensor:
        q, k, v = _heads(self.q_proj(placed)), _heads(self.k_proj(placed)), _heads(self.v_proj(tokens))
        update: Tensor = self.out_proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return update

    def read_image(self, placed: Tensor, image: ImageTokens, seen: Tensor | None) -> Tensor:
        """The tokens' update, [P, T, 256]."""
        queries = self.q_proj(placed)
        if seen is None:
            read = F.scaled_dot_product_attention(_heads(queries.flatten(0, 1))[None], image.keys, image.values)
            return F.linear(read.transpose(1, 2).reshape(queries.shape), self.out_proj.weight, self.out_proj.bias)
        # The weights sum to one, so the value projection can come after the mean.
        means = batched(self._scores(queries, self.k_proj, image, seen).add_(image.log_weights).softmax(-1), seen)
        weight = self.v_proj.weight.view(HEADS, -1, WIDTH)
        values = torch.einsum("phtc,hdc->pthd", means.unflatten(1, (HEADS, -1)), weight)
        update: Tensor = self.out_proj(values.flatten(2) + self.v_proj.bias)
        return update

    def write_image(self, placed: Tensor, tokens: Tensor, image: ImageTokens, seen: Tensor | None) -> Tensor:
        """The image plus its update, [P, N, 256]."""
        scores = self._scores(self.k_proj(placed), self.q_proj, image, seen)
        weights = scores.unflatten(1, (HEADS, -1)).softmax(2).flatten(1, 2)
        weight = self.out_proj.weight.view(WIDTH, HEADS, -1)
        # Each head's weights sum to one, so an eighth of the bias can be added to each head's values.
        values = torch.einsum("phtd,chd->phtc", _heads(self.v_proj(tokens)), weight) + self.out_proj.bias / HEADS
        if seen is None:
            return torch.baddbmm(image.tokens, weights.mT, values.flatten(1, 2))
        return seen.baddbmm_(weights.mT, values.flatten(1, 2))

    def _scores(self, prompt_side: Tensor, image_side: nn.Linear, image: ImageTokens, seen: Tensor | None) -> Tensor:
        """[P, 8 T, N]."""
        heads = _heads(prompt_side) * self.scale
        scores = torch.einsum("phtd,hnd->phtn", heads, image.fixed[self]).flatten(1, 2)
        if seen is None:
            return scores
        folded = torch.einsum("phtd,hdc->phtc", heads, image_side.weight.view(HEADS, -1, WIDTH))
        return scores.add_(batched(folded.flatten(1, 2), seen.mT))


class TwoWayBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn = Attention(WIDTH)
        self.cross_attn_token_to_image = Attention()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2048), nn.ReLU(), nn.Linear(2048, WIDTH))
        self.cross_attn_image_to_token = Attention()
        self.norm1, self.norm2, self.norm3, self.norm4 = (nn.LayerNorm(WIDTH) for _ in range(4))

    def forward(self, tokens: Tensor, prompt: Tensor, image: ImageTokens, seen: Tensor | None) -> tuple[Tensor, Tensor]:
        if seen is None:  # SAM's first block has neither the position code nor the residual here.
            tokens = self.norm1(self.self_attn.among_tokens(tokens, tokens))
        else:
            tokens = self.norm1(tokens + self.self_attn.among_tokens(tokens + prompt, tokens))
        tokens = self.norm2(tokens + self.cross_attn_token_to_image.read_image(tokens + prompt, image, seen))
        tokens = self.norm3(tokens + self.mlp(tokens))
        return tokens, self.norm4(self.cross_attn_image_to_token.write_image(tokens + prompt, tokens, image, seen))


class TwoWayTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = (TwoWayBlock(), TwoWayBlock())
        self.layers = nn.ModuleList(self.blocks)
        self.final_attn_token_to_image = Attention()
        self.norm_final_attn = nn.LayerNorm(WIDTH)

    def prepare(self, tokens: Tensor, positions: Tensor, weights: Tensor) -> ImageTokens:
        """`weights` says how many tokens each stands for after the first attention, and may be 0."""
        first, second = self.blocks
        read, final = first.cross_attn_token_to_image, self.final_attn_token_to_image
        keys, values = (_heads(x)[None].contiguous() for x in (read.k_proj(tokens + positions), read.v_proj(tokens)))
        tokens, positions, weights = (x[weights > 0] for x in (tokens, positions, weights))
        fixed = {
            first.cross_attn_image_to_token: first.cross_attn_image_to_token.q_proj(tokens + positions),
            second.cross_attn_token_to_image: second.cross_attn_token_to_image.k_proj(positions),
            second.cross_attn_image_to_token: second.cross_attn_image_to_token.q_proj(positions),
            final: final.k_proj(positions),
        }
        return ImageTokens(keys, values, tokens, weights.log(), {a: _heads(x).contiguous() for a, x in fixed.items()})

    def forward(self, image: ImageTokens, prompt: Tensor) -> tuple[Tensor, Tensor]:
        """The `ANSWERS` tokens, [P, 4, 256], and the image as each prompt has changed it, [P, N, 256]."""
        tokens, seen = self.blocks[0](prompt, prompt, image, None)
        tokens, seen = self.blocks[1](tokens, prompt, image, seen)
        tokens, prompt = tokens[:, ANSWERS], prompt[:, ANSWERS]
        update = self.final_attn_token_to_image.read_image(tokens + prompt, image, seen)
        return self.norm_final_attn(tokens + update), seen
