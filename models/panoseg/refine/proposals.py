"""SAM's masks for a panorama: it is prompted with a grid of points, and its confident and stable masks are kept.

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
from panoseg.refine.mask_decoder import PICTURE_ROWS, MaskDecoder
from panoseg.refine.merge import Masks

DEFAULT_SAM = Frozen(EncoderConfig("sam-vit-base", padded=True))
POINTS_PER_SIDE = 32
MIN_PREDICTED_IOU = 0.88
MIN_STABILITY = 0.95
# Stability is defined on the enlarged mask. Before enlarging, it was found to be up to 0.07 off.
MIN_ROUGH_STABILITY = 0.87
# Points whose features have a cosine above this lie on the same stuff. At 0.6, a third of some photos' masks are lost.
ALIKE = 0.8


class Proposer:
    def __init__(self, runtime: Runtime, frozen: Frozen | None = None) -> None:
        """`frozen` is the model's own frozen part. If that is a SAM, the masks start from its features."""
        self.shares_encoder = bool(frozen and frozen.encoder.spec.is_sam)
        self.runtime, self.frozen = runtime, frozen if frozen and self.shares_encoder else DEFAULT_SAM
        self.decoder = MaskDecoder(self.frozen.encoder.spec).to(runtime.device)
        self.points = _prompt_points().to(runtime.device)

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

        Only the drawing may use 16 bits: in them, the decoder's attention loses two thirds of the masks.
        """
        views = []
        for view in features:
            modalities = []
            for one in view:
                modalities.append(merge.without_repeats((yield from self._search(one))))
            views.append(merge.across_modalities(modalities) if len(view) > 1 else modalities[0])
        if len(views) == 1:
            return _enlarged(views[0])
        first, second = views
        restored = self.frozen.views.restore(second.logits, sam.SIZE[1] // second.logits.shape[-1])
        return _enlarged(merge.across_views(first, replace(second, logits=restored)))

    def _search(self, features: Tensor) -> Generator[None, None, Masks]:
        """The good masks of one image.

        Every point on a wall would find that wall again. So, unless the precision is exact, a point is left out if it
        looks like an earlier one and lies inside all of that one's masks.
        """
        image, found = self.decoder.embed(features, self.runtime.exact), []
        rows, columns = (self.points.flip(1) * 4 * sam.SIDE).long().unbind(1)  # on the masks' grid
        picture = image.tokens[: PICTURE_ROWS * sam.SIDE].T.unflatten(1, (PICTURE_ROWS, sam.SIDE))
        looks = F.avg_pool2d(picture, 2)[:, rows // 8, columns // 8].T  # Each point lies between four tokens.
        looks = F.normalize(looks - looks.mean(0), dim=1)
        waiting, batch = torch.arange(len(looks), device=looks.device), 64 if self.runtime.on_gpu else 4
        while len(waiting):
            prompts, waiting = waiting[:batch], waiting[batch:]
            decoded = self.decoder(image, self.points[prompts])
            confident = decoded.predicted_iou >= MIN_PREDICTED_IOU
            with self.runtime.arithmetic():
                logits = self.decoder.draw(decoded, confident).float()
            found.append(self._stable(logits, decoded.predicted_iou[confident]))
            if not self.runtime.exact:
                inside = confident.any(dim=1)[:, None, None].repeat(1, 3, len(waiting))  # [P, 3 masks, points]
                inside[confident] = logits[:, rows[waiting], columns[waiting]] > 1
                waiting = waiting[~(inside.all(dim=1) & (looks[prompts] @ looks[waiting].T > ALIKE)).any(dim=0)]
            yield
        return merge.joined(found)

    def _stable(self, logits: Tensor, predicted_iou: Tensor) -> Masks:
        stability = _stability(logits)
        hopeful = (stability >= MIN_ROUGH_STABILITY) | self.runtime.exact
        stability[hopeful] = _stability(_full_size(logits[hopeful]))
        return Masks(logits.half(), predicted_iou, stability)[stability >= MIN_STABILITY]


def _prompt_points() -> Tensor:
    """SAM's grid over the padded square, less the padding: [n, 2], x and y as fractions of its side.

    Every other point comes first, so that the large masks are known early.
    """
    cells = torch.cartesian_prod(torch.arange(POINTS_PER_SIDE), torch.arange(POINTS_PER_SIDE // 2))
    cells = cells[(cells.sum(1) % 2).argsort(stable=True)]
    return (cells + 0.5) / POINTS_PER_SIDE + 0.5 / sam.SIZE[1]  # SAM moves each point to its pixel's centre.


def _stability(logits: Tensor) -> Tensor:
    """How little each mask changes with its threshold. It is NaN for an empty mask, which so fails every test."""
    inside, around = ((logits > level).view(torch.uint8).sum(2, dtype=torch.int16).sum(1) for level in (1, -1))
    return inside / around


def _full_size(logits: Tensor) -> Tensor:
    return F.interpolate(logits[:, None].float(), sam.SIZE, mode="bilinear")[:, 0]


def _enlarged(masks: Masks) -> Tensor:
    enlarged = torch.empty(len(masks), *sam.SIZE, dtype=torch.bool, device=masks.logits.device)
    for mask, logits in zip(enlarged, masks.logits, strict=True):
        torch.gt(_full_size(logits[None])[0], 0, out=mask)
    areas = torch.tensor([int(mask.count_nonzero()) for mask in enlarged])
    return enlarged.cpu()[areas.argsort(descending=True, stable=True)]
