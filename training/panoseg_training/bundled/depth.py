"""Teaches a `ShapeSide` on NYU Depth v2's frames, whose depth is real, beside a trained head's own mistakes.

Each frame is put where a level panorama would show it, so the side learns on the grid that it is served on.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from panoseg.geometry import sphere
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.rel import MISSING
from panoseg.networks import Network, ShapeSideConfig
from panoseg.networks.depth.shape_side import shape_image
from panoseg_training.bundled.head import CachedHead
from panoseg_training.bundled.optimise import optimise
from panoseg_training.datasets import UNLABELLED, Dataset, Entry
from panoseg_training.datasets.loading import load_sample
from panoseg_training.loop.losses import LabelMeanings, SegmentationLoss
from panoseg_training.recipe import Loss

STEPS = 2000
BATCH = 4
GRID = (128, 256)
# The part of that grid which a frame can touch.
WINDOW = (slice(44, 96), slice(106, 150))
_FINE_WINDOW = tuple(slice(2 * side.start, 2 * side.stop) for side in WINDOW)
FOCAL_LENGTH_IN_HALF_FRAMES = (389 / 234, 389 / 174)
LEVELS_PER_METRE = 25.5
USUAL_CAMERA_M = 1.2


@dataclass(frozen=True)
class Frame:
    """All on the window of the sphere."""

    logits: Tensor  # [K, h, w], from the photo
    shape: Tensor  # [3, h, w]
    labels: Tensor  # [2h, 2w]

    def images(self) -> Tensor:
        return self.shape.expand(2, -1, -1, -1)  # The side never looks at the photo's place.


def read_frames(head: CachedHead, dataset: Dataset, entries: Sequence[Entry], root: Path) -> Iterator[Frame]:
    """`root` has the frames' depth/, and a manifest.json that gives each one's `up`."""
    ups = {row["name"]: row["up"] for row in json.loads((root / "manifest.json").read_text())}
    for entry in entries:
        sample = load_sample(entry, dataset, head.model.config.size, modalities=1)
        _, ahead, up = ups[entry.rgb.stem]
        pose = sphere.rotation(pitch=math.degrees(math.atan2(ahead, up)))
        with Image.open(root / "depth" / f"{entry.rgb.stem}.png") as file:
            along_axis = torch.tensor(np.array(file))[None] / LEVELS_PER_METRE
        places, forward = _places(pose, GRID)
        depth = _seen(along_axis, places, "bilinear")[0] * (places.abs().amax(-1) < 0.98) / forward
        logits = _seen(head.logits(sample.images(head.model.config)), places[WINDOW], "bilinear")
        fine = _places(pose, (2 * GRID[0], 2 * GRID[1]))[0][_FINE_WINDOW]
        labels = _seen(sample.labels[None].float(), fine, "nearest")[0].masked_fill(
            fine.abs().amax(-1) > 0.96, UNLABELLED
        )
        yield Frame(logits.half(), shape_image(depth, _camera_height(depth))[:, *WINDOW].clone(), labels.byte())


def train_side(frames: Sequence[Frame], dataset: Dataset, steps: int = STEPS) -> tuple[ShapeSideConfig, Network]:
    torch.manual_seed(0)
    config, rng, meanings = ShapeSideConfig(len(dataset.classes)), np.random.default_rng(0), LabelMeanings(dataset)
    pixels = torch.stack([meanings.class_pixels(frame.labels) for frame in frames]).sum(0)
    shown = meanings.likelihood[torch.stack([frame.labels for frame in frames]).unique().long()].any(0)
    criterion = SegmentationLoss(Loss(jaccard=(0.5,), class_weight_power=0.3), meanings, pixels)
    # How common each class is in these frames goes into `prior`, which is thrown away. Classes that the frames never
    # show are left out, so depth learns nothing for or against them.
    side, prior = config.build(), nn.ParameterList([torch.zeros(config.classes, 1, 1), torch.zeros(())])

    side.initialise(dataset.classes, pretrained=False)

    def loss() -> Tensor:
        batch = [frames[index] for index in rng.choice(len(frames), BATCH).tolist()]
        mirror = [-1] * rng.integers(2)
        shapes = torch.stack([_another_sensors(frame.shape, rng) for frame in batch]).flip(mirror)
        # The head has learnt these very frames, so it is made as unsure as it is of new ones.
        logits = torch.stack([frame.logits for frame in batch]).flip(mirror).float().clamp(min=-12)
        logits = logits + F.interpolate(
            0.7 * torch.randn(BATCH, config.classes, 5, 4), logits.shape[2:], mode="bilinear"
        )
        fused = side(shapes[:, None].expand(-1, 2, -1, -1, -1), logits) * prior[1].exp() + prior[0]
        down, across = rng.integers(2, size=2)
        labels = torch.stack([frame.labels[down::2, across::2] for frame in batch]).flip(mirror)
        return criterion.forward(fused.masked_fill(~shown[:, None, None], -30), labels, 0)

    optimise(nn.ModuleList([side, prior]), loss, steps, rate=4e-3)
    # The frames call beams and ceiling lights ceiling, and columns wall, so depth must have no say on those.
    side.get_buffer("learnt").copy_((pixels > 0) & torch.tensor([name != "lamp" for name in dataset.classes]))
    return config, side


def _another_sensors(shape: Tensor, rng: np.random.Generator) -> Tensor:
    """With another scale, a floor found a little off, noise and holes. Some are coarse, or turned a little."""
    if (fault := rng.random()) < 0.1:
        shape = shape.roll(rng.integers((-1, -3), (2, 4)).tolist(), (1, 2))
    elif fault < 0.2:
        side = int(rng.choice([2, 4]))
        shape = F.interpolate(shape[None, :, side // 2 :: side, side // 2 :: side], scale_factor=side)[0]
    shifts = torch.tensor(rng.normal(0, (8, 3, 0))).float()[:, None, None]
    noise = torch.randn_like(shape) * torch.tensor([0.6, 1.5, 25])[:, None, None] * float(rng.random() ** 3)
    holes = F.interpolate(torch.rand(1, 1, 13, 11), shape.shape[1:])[0] < 0.3 * rng.random() ** 3
    return (shape + shifts + noise).clamp(0, MISSING - 1).masked_fill(holes | (shape[:1] == MISSING), MISSING)


def _places(pose: Tensor, grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Where each ray of the level sphere meets the frame, from -1 to 1, and its part along the camera's axis."""
    x, y, z = sphere.turn(sphere.rays(grid), pose.T).unbind(-1)
    forward = y.clamp(min=1e-3)
    return torch.stack([x, -z], dim=-1) * torch.tensor(FOCAL_LENGTH_IN_HALF_FRAMES) / forward[..., None], forward


def _seen(image: Tensor, places: Tensor, mode: str) -> Tensor:
    return F.grid_sample(image[None], places[None], mode, "border", align_corners=False)[0]


def _camera_height(depth: Tensor) -> float:
    """A panorama shows its floor, but a frame may not."""
    below = -sphere.points(depth)[..., 2]
    floor = below[(-normals_from_depth(depth)[..., 2] > 0.9) & (below > 0.85) & (below < 1.9)]
    return float(floor.quantile(0.7)) if len(floor) >= 25 else USUAL_CAMERA_M
