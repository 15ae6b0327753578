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
from panoseg.networks.encoders import SamEncoder, sam
from panoseg.networks.panosamic import PanoSAMicConfig
from panoseg.networks.panosamic.views import unstagger, views_of
from panoseg.refine import merge
from panoseg.refine.mask_decoder import MaskDecoder
from panoseg.refine.merge import Masks
from panoseg.refine.two_way import ImageTokens

DEFAULT_SAM = "sam-vit-base"
POINTS_PER_SIDE = 32
MIN_PREDICTED_IOU = 0.88
MIN_STABILITY = 0.95


class Proposer:
    def __init__(self, runtime: Runtime, encoder: str = DEFAULT_SAM, staggered: bool = False) -> None:
        """`staggered` says that the taps will come from a model whose second view is."""
        self.runtime, self.staggered = runtime, staggered
        self.config = PanoSAMicConfig(encoder, classes=0)
        self.decoder = MaskDecoder(self.config.spec).to(runtime.device)
        # SAM's grid of points over the padded square, less those in the padding, each at its pixel's centre.
        steps = (torch.arange(POINTS_PER_SIDE, device=runtime.device) + 0.5) / POINTS_PER_SIDE + 0.5 / sam.SIZE[1]
        points = torch.cartesian_prod(steps[: POINTS_PER_SIDE // 2], steps).flip(1)
        self.prompts = points.split(64 if runtime.on_gpu else 4)

    @cached_property
    def encoder(self) -> SamEncoder:
        encoder = frozen_encoder(self.config, self.runtime)
        assert isinstance(encoder, SamEncoder)
        return encoder

    @torch.inference_mode()
    def encode(self, images: Tensor) -> Generator[None, None, Tensor]:
        """For a model that has made no SAM pass: its input [M, 3, H, W] -> the last tap [V, M, 64, 64, C]."""
        images = F.interpolate(self.runtime.upload(images), sam.SIZE, mode="bilinear", antialias=True)
        encoder, taps = self.encoder, []
        for image in views_of(images[None]).flatten(0, 2):
            x = image[None]
            for layer in (encoder.embed, *encoder.blocks):
                with self.runtime.computing():
                    x = layer(x)
                yield
            taps.append(encoder.tap(-1, x))
        return torch.unflatten(torch.cat(taps), 0, (-1, len(images)))

    @torch.inference_mode()
    def propose(self, last_tap: Tensor) -> Generator[None, None, Tensor]:
        """[V, M, h, w, C] -> merged masks on the CPU, bool [n, 512, 1024], largest first.

        The mask decoder always runs in float32: in bfloat16 it loses half of the masks.
        """
        views = []
        for view in last_tap:
            modalities = []
            for tap in view:
                image, found = self.decoder.embed(tap, self.runtime.exact), []
                for points in self.prompts:
                    found.append(self._good_masks(image, points))
                    yield
                modalities.append(merge.without_repeats(merge.joined(found)))
            views.append(merge.across_modalities(modalities) if len(view) > 1 else modalities[0])
        if self.staggered:
            width = views[1].logits.shape[-1]
            rolled = unstagger(views[1].logits, sam.SIZE[1] // width).roll(width // 2, dims=-1)
            views[1] = replace(views[1], logits=rolled)
        return _enlarged(merge.across_views(*views) if len(views) > 1 else views[0])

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
