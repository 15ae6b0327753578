"""SAM's masks for a panorama.

The work comes as generators that yield between short steps, so that a server can fit other requests in between.
"""

from collections.abc import Generator
from dataclasses import replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.networks.encoders import EncoderConfig, Frozen, SamEncoder, sam
from panoseg.refine import merge
from panoseg.refine.mask_decoder import MaskDecoder
from panoseg.refine.merge import Masks
from panoseg.refine.two_way import ImageTokens

DEFAULT_SAM = Frozen(EncoderConfig("sam-vit-base", padded=True))
POINTS_PER_SIDE = 32
MIN_PREDICTED_IOU = 0.88
MIN_STABILITY = 0.95


class Proposer:
    def __init__(self, runtime: Runtime, frozen: Frozen | None = None) -> None:
        """`frozen` is the model's own frozen part. If that is a SAM, the masks start from its features."""
        self.shares_encoder = bool(frozen and frozen.encoder.spec.is_sam)
        self.runtime, self.frozen = runtime, frozen if frozen and self.shares_encoder else DEFAULT_SAM
        self.decoder = MaskDecoder(self.frozen.encoder.spec).to(runtime.device)
        # SAM's grid of points over the padded square, less those in the padding, each at its pixel's centre.
        steps = (torch.arange(POINTS_PER_SIDE, device=runtime.device) + 0.5) / POINTS_PER_SIDE + 0.5 / sam.SIZE[1]
        points = torch.cartesian_prod(steps[: POINTS_PER_SIDE // 2], steps).flip(1)
        self.prompts = points.split(64 if runtime.on_gpu else 4)

    @cached_property
    def encoder(self) -> SamEncoder:
        encoder = frozen_encoder(self.frozen.encoder, self.runtime)
        assert isinstance(encoder, SamEncoder)
        return encoder

    @torch.inference_mode()
    def encode(self, images: Tensor) -> Generator[None, None, Tensor]:
        """For a model that has made no SAM pass: its input [M, 3, H, W] -> SAM's last features [V, M, 64, 64, C]."""
        images = F.interpolate(self.runtime.upload(images), sam.SIZE, mode="bilinear", antialias=True)
        encoder, maps = self.encoder, []
        for image in self.frozen.views.of(images[None]).flatten(0, 2):
            x = image[None]
            for layer in (encoder.embed, *encoder.blocks):
                with self.runtime.computing():
                    x = layer(x)
                yield
            maps.append(encoder.feature_map(-1, x))
        return torch.unflatten(torch.cat(maps), 0, (-1, len(images)))

    @torch.inference_mode()
    def propose(self, features: Tensor) -> Generator[None, None, Tensor]:
        """[V, M, h, w, C] -> merged masks on the CPU, bool [n, 512, 1024], largest first.

        The mask decoder always runs in float32: in bfloat16 it loses half of the masks.
        """
        views = []
        for view in features:
            modalities = []
            for one in view:
                image, found = self.decoder.embed(one, self.runtime.exact), []
                for points in self.prompts:
                    found.append(self._good_masks(image, points))
                    yield
                modalities.append(merge.without_repeats(merge.joined(found)))
            views.append(merge.across_modalities(modalities) if len(view) > 1 else modalities[0])
        if len(views) == 1:
            return _enlarged(views[0])
        first, second = views
        restored = self.frozen.views.restore(second.logits, sam.SIZE[1] // second.logits.shape[-1])
        return _enlarged(merge.across_views(first, replace(second, logits=restored)))

    def _good_masks(self, image: ImageTokens, points: Tensor) -> Masks:
        decoded = self.decoder(image, points)
        confident = decoded.predicted_iou >= MIN_PREDICTED_IOU
        wanted = confident.any(dim=1)
        logits = self.decoder.draw(decoded.image[wanted], decoded.kernels[wanted])[confident[wanted]]
        stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2))  # NaN, so dropped, for an empty mask
        return Masks(logits.half(), decoded.predicted_iou[confident], stability)[stability >= MIN_STABILITY]


def _enlarged(masks: Masks) -> Tensor:
    enlarged = torch.empty(len(masks), *sam.SIZE, dtype=torch.bool, device=masks.logits.device)
    for mask, logits in zip(enlarged, masks.logits, strict=True):
        torch.gt(F.interpolate(logits[None, None].float(), sam.SIZE, mode="bilinear")[0, 0], 0, out=mask)
    areas = torch.tensor([int(mask.count_nonzero()) for mask in enlarged])
    return enlarged.cpu()[areas.argsort(descending=True, stable=True)]
