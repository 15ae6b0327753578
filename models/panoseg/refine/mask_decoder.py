"""SAM's prompt encoder and mask decoder, rearranged for hundreds of single-point prompts on one image.

What no prompt changes is computed once for the image, and only the masks that SAM is confident of are drawn.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.encoders import EncoderSpec
from panoseg.networks.encoders.sam import SIDE
from panoseg.networks.weights import pretrained, renamed
from panoseg.refine.products import linear
from panoseg.refine.two_way import WIDTH, ImageTokens, TwoWayTransformer

PICTURE_ROWS = SIDE // 2
# After the first attention, the padding draws about 2% of a prompt's attention. From there on, one token stands
# for each square of this side.
PADDING_STEP = 4

_NAMES = {
    r"^(mask_decoder|prompt_encoder|vision_encoder|shared_image_embedding)\.": "",
    r"^neck\.": "neck_",
    r"layer_norm": "norm",
    r"mlp\.lin1": "mlp.0",
    r"mlp\.lin2": "mlp.2",
    r"(?<=[d\d])\.layers\.0\.(?=weight|bias)": ".2.",
    r"\.proj_in\.": ".0.",
    r"\.proj_out\.": ".4.",
}


@dataclass(frozen=True)
class Decoded:
    """The three masks of each prompt, not yet drawn."""

    predicted_iou: Tensor  # [P, 3]
    kernels: Tensor  # [P, 3, 32]
    image: Tensor  # [P, picture tokens, 256]


def _mlp(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs)
    )


class MaskDecoder(nn.Module):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.neck_conv1 = nn.Conv2d(spec.width, WIDTH, 1, bias=False)
        self.neck_norm1 = nn.LayerNorm(WIDTH, eps=1e-6)
        self.neck_conv2 = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False)
        self.neck_norm2 = nn.LayerNorm(WIDTH, eps=1e-6)
        self.positional_embedding = nn.Parameter(torch.zeros(2, WIDTH // 2))
        self.point_embed = nn.ModuleList(nn.Embedding(1, WIDTH) for _ in range(4))
        self.not_a_point_embed = nn.Embedding(1, WIDTH)
        self.no_mask_embed = nn.Embedding(1, WIDTH)
        self.iou_token = nn.Embedding(1, WIDTH)
        self.mask_tokens = nn.Embedding(4, WIDTH)
        self.transformer = TwoWayTransformer()
        self.upscale_conv1 = nn.ConvTranspose2d(WIDTH, 64, 2, stride=2)
        self.upscale_norm = nn.LayerNorm(64, eps=1e-6)
        self.upscale_conv2 = nn.ConvTranspose2d(64, 32, 2, stride=2)
        self.output_hypernetworks_mlps = nn.ModuleList(_mlp(32) for _ in range(4))
        self.iou_prediction_head = _mlp(4)

        parts = ("mask_decoder", "prompt_encoder.no", "prompt_encoder.point", "vision_encoder.neck", "shared_image")
        self.load_state_dict(renamed(pretrained(spec.repo, parts), _NAMES))
        self.eval().requires_grad_(False)

    def embed(self, features: Tensor, exact: bool) -> ImageTokens:
        """From the encoder's last feature map for one image, [32 or 64, 64, C]. The picture's tokens come first."""
        x = self.neck_norm1(F.linear(features.float(), self.neck_conv1.weight.flatten(1)))
        x = self.neck_norm2(self.neck_conv2(x.permute(2, 0, 1)).permute(1, 2, 0)) + self.no_mask_embed.weight

        rows, columns = torch.meshgrid(*(torch.arange(side, device=x.device) for side in x.shape[:2]), indexing="ij")
        sampled = (rows % PADDING_STEP == PADDING_STEP // 2) & (columns % PADDING_STEP == PADDING_STEP // 2)
        whole = (rows < PICTURE_ROWS) | exact
        weights = torch.where(whole, 1.0, sampled * float(PADDING_STEP**2))
        positions = self._position_code((torch.stack([columns, rows], dim=-1) + 0.5) / SIDE)
        return self.transformer.prepare(x.flatten(0, 1), positions.flatten(0, 1), weights.flatten())

    def forward(self, image: ImageTokens, points: Tensor) -> Decoded:
        """`points` is [P, 2]: x and y as fractions of the padded square."""
        clicks = self._position_code(points)[:, None] + self.point_embed[1].get_parameter("weight")
        outputs = torch.cat([self.iou_token.weight, self.mask_tokens.weight]).expand(len(points), -1, -1)
        prompt = torch.cat([outputs, clicks, self.not_a_point_embed.weight.expand_as(clicks)], dim=1)  # [P, 7, 256]
        tokens, seen = self.transformer(image, prompt)
        kernels = torch.stack([self.output_hypernetworks_mlps[mask](tokens[:, mask]) for mask in (1, 2, 3)], dim=1)
        return Decoded(self.iou_prediction_head(tokens[:, 0])[:, 1:], kernels, seen[:, : PICTURE_ROWS * SIDE])

    def draw(self, decoded: Decoded, wanted: Tensor) -> Tensor:
        """The logits [n, 128, 256] of the masks that `wanted` [P, 3] marks."""
        prompts = wanted.any(dim=1)
        x = F.gelu(self.upscale_norm(_subpixels(decoded.image[prompts], self.upscale_conv1)))
        x = F.gelu(_subpixels(x, self.upscale_conv2))  # [P, tokens, 2 x 2, 2 x 2, 32]
        masks = (decoded.kernels[prompts] @ x.flatten(1, 3).mT)[wanted[prompts]].view(
            -1, PICTURE_ROWS, SIDE, 2, 2, 2, 2
        )
        return masks.permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, 4 * PICTURE_ROWS, 4 * SIDE)

    def _position_code(self, points: Tensor) -> Tensor:
        angles = 2 * math.pi * (2 * points - 1) @ self.positional_embedding
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


def _subpixels(x: Tensor, conv: nn.ConvTranspose2d) -> Tensor:
    """A 2 x 2 transposed convolution at stride 2 as one matrix product: [..., C] -> [..., 4, C']."""
    assert conv.bias is not None
    weight = conv.weight.permute(2, 3, 1, 0).flatten(0, 2)
    return torch.unflatten(linear(x, weight, conv.bias.repeat(4)), -1, (4, -1))
