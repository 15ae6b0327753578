"""What depth adds to a model with a depth side, and what bad depth takes away.

    panoseg-train render --out runs/test-rooms --count 24 --seed 1000
    python benchmarks/depth.py runs/test-rooms [MODEL...]

Any plain folder with depth will do. Each photo is encoded once, into the feature cache.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from harness import check, report
from panoseg import checkpoint
from panoseg.backends.pytorch import TorchBackend
from panoseg.backends.runtime import Runtime
from panoseg_training.augmentation.transforms import rolled
from panoseg_training.datasets import open_dataset
from panoseg_training.datasets.loading import Sample, load_sample
from panoseg_training.evaluation.metrics import Scores, confusion
from panoseg_training.loop.feature_cache import feature_path, read_features, write_features
from panoseg_training.recipe import Cache, Data

RUNTIME = Runtime.choose("cpu")
RGB, DEPTH, NORMALS = "RGB alone", "depth", "depth and normals"
# mIoU on a few dozen rooms moves by this much when a handful of pixels do.
NOISE = 0.1


def uploads(sample: Sample, other: Sample) -> dict[str, Sample]:
    depth, (height, width) = sample.depth, sample.depth.shape

    def blocks(values: torch.Tensor, side: int) -> torch.Tensor:
        return values.repeat_interleave(side, 0).repeat_interleave(side, 1)

    depths = {
        RGB: None,
        DEPTH: depth,
        "noise of 5%": depth * (1 + 0.05 * torch.randn_like(depth)),
        "noise of 30%": depth * (0.3 * torch.randn_like(depth)).exp(),
        "70% holes": depth * blocks(torch.rand(height // 32, width // 32) > 0.7, 32),
        "only 30° around the horizon": depth * (torch.linspace(-90, 90, height).abs() < 30)[:, None],
        "32 x 64 pixels": blocks(depth[8::16, 8::16], 16),
        "turned by 3°": rolled(sample, width // 120).depth,
        "turned by 90°": rolled(sample, width // 4).depth,
        "upside down": depth.flip(0),
        "another room's": other.depth,
        "random": 5 * torch.rand_like(depth),
    }
    wrong_axes = replace(sample, normals=sample.normals[..., [0, 2, 1]])
    alone = {name: replace(sample, depth=values, normals=None) for name, values in depths.items()}
    return alone | {NORMALS: sample, "normals in other axes": wrong_axes}


@RUNTIME.computing()
def main(folder: Path, model: str) -> None:
    network = TorchBackend(checkpoint.open_model(model), RUNTIME).network
    config, dataset = network.config, open_dataset(Data(root=folder, hold_out=False))
    samples = [load_sample(entry, dataset, config.size, modalities=3) for entry in dataset.train]
    matrices = defaultdict(list)
    torch.manual_seed(0)
    for index, sample in enumerate(samples):
        photo = sample.images(config)[:1]
        if not (path := feature_path(Cache().folder, config, photo)).exists():
            write_features(network.encode(photo[None], images_per_pass=1)[0], path)
        from_rgb = network.opinion(read_features(path)[None], photo[None])
        for name, upload in uploads(sample, samples[index - 1]).items():
            labels = network.fuse(from_rgb, upload.images(config)[None])[0].max(0).indices.byte()
            matrices[name].append(confusion(sample.labels.numpy(), labels.numpy(), config.classes))

    scores = {name: Scores.of(np.sum(found, axis=0), dataset.classes) for name, found in matrices.items()}
    rows = [{"Given": name, "mIoU": s.miou, "Accuracy": s.pixel_accuracy, **s.iou} for name, s in scores.items()]
    report(f"{model} on {len(samples)} panoramas", rows)
    gains = {name: score.miou - scores[RGB].miou for name, score in scores.items() if name != RGB}
    check("mIoU that depth adds", gains[DEPTH], at_least=5)
    check("mIoU that the worst depth adds", min(gains.values()), at_least=-NOISE)


if __name__ == "__main__":
    for name in sys.argv[2:] or ["indoor"]:
        main(Path(sys.argv[1]), name)
