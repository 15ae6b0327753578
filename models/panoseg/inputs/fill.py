"""What the network is shown where the photo has no picture."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoseg.inputs.source import Array


def fill_unseen(rgb: Array, seen: Array) -> Array:
    """Continue the picture's colours smoothly into the unseen part, so that its border is no edge to be labelled."""
    known = torch.from_numpy(seen).float()[None, None]
    colours = torch.from_numpy(rgb).movedim(-1, 0)[None] * known
    filled = _spread(colours, known)[0].movedim(0, -1).round().byte().numpy()
    return np.where(seen[..., None], rgb, filled)


def _spread(colours: Tensor, known: Tensor) -> Tensor:
    """Push-pull: each level's holes take the colours of the next coarser one. Colours come multiplied by `known`."""
    height, width = known.shape[-2:]
    if width == 1:
        return colours / known.clamp(min=1e-12)
    half = ((height + 1) // 2, (width + 1) // 2)
    coarse = _spread(F.adaptive_avg_pool2d(colours, half), F.adaptive_avg_pool2d(known, half))
    wrapped = F.pad(coarse, (1, 1, 0, 0), mode="circular")
    smooth = F.interpolate(wrapped, (height, width + 4), mode="bilinear")[..., 2:-2]
    return colours + (1 - known) * smooth
