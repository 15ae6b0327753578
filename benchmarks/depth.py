"""What depth adds to a bundled model, on real depth and on rendered rooms, and what bad depth takes away.

    python benchmarks/depth.py frames RECIPE MODEL TEST_FRAMES
    python benchmarks/depth.py rooms FOLDER MODEL

The frames are laid out as the recipe's `more_data.frames`. The rooms are any plain folder with depth, such as that of
`panoseg-train render --out FOLDER --count 8 --seed 1000`. Each photo is encoded once, into the feature cache.
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from harness import check, report
from panoseg import checkpoint
from panoseg_training.augmentation.transforms import rolled
from panoseg_training.bundled.depth import read_frames
from panoseg_training.bundled.head import CachedHead
from panoseg_training.datasets import open_dataset
from panoseg_training.datasets.loading import Sample, load_sample
from panoseg_training.evaluation.metrics import Scorer, Scores
from panoseg_training.loop.losses import LabelMeanings
from panoseg_training.recipe import Cache, Data, read_recipe

RGB, DEPTH = "RGB alone", "depth"
# mIoU on a few rooms moves by this much when a handful of pixels do.
NOISE = 0.1


def uploads(sample: Sample) -> dict[str, Sample]:
    """Depth of another room or heading is not among these, since the input checks leave it out."""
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
    }
    return {name: replace(sample, depth=values, normals=None) for name, values in depths.items()}


def gains(title: str, scorer: Scorer, names: list[str]) -> dict[str, float]:
    scores = {name: Scores.of(scorer.total(name), scorer.classes) for name in names}
    report(
        title, [{"Given": name, "mIoU": s.miou, "Accuracy": s.pixel_accuracy, **s.iou} for name, s in scores.items()]
    )
    return {name: score.miou - scores[RGB].miou for name, score in scores.items() if name != RGB}


def rooms(folder: str, model: str) -> None:
    head = CachedHead(found := checkpoint.open_model(model), Cache().folder)
    config, network, folding = head.model.config, head.model.network, head.model.folding
    dataset = open_dataset(Data(root=Path(folder), hold_out=False))
    if found.classes != dataset.classes:
        sys.exit(f"{model} must have the classes of {folder}: {', '.join(dataset.classes)}")
    scorer = Scorer(dataset.classes)
    torch.manual_seed(0)
    for entry in dataset.train:
        sample = load_sample(entry, dataset, config.size, modalities=2)
        photo = sample.images(config)[None, :1]
        from_rgb = network(photo, head.features(photo[0]))
        for name, upload in (given := uploads(sample)).items():
            logits = from_rgb if name == RGB else network.side(upload.images(config)[None], from_rgb)
            labels = network.enlarge(folding(logits), photo)[0].max(0).indices
            scorer.add(sample.labels.numpy(), labels.byte().numpy(), name)
    gained = gains(f"{model} on {len(dataset.train)} panoramas", scorer, list(given))
    check("mIoU that the worst depth adds", min(gained.values()), at_least=-NOISE)


def frames(recipe_file: str, model: str, folder: str) -> None:
    """A prediction within a label's group is right. Groups with no usual class are left out."""
    recipe, found = read_recipe(recipe_file, [f"more_data.frames.root={folder}"]), checkpoint.open_model(model)
    dataset = open_dataset(recipe.data, {"frames": recipe.more_data["frames"]})
    head, meanings, scorer = CachedHead(found, recipe.cache.folder), LabelMeanings(dataset), Scorer(dataset.classes)
    entries = [entry for entry in dataset.train if entry.source]
    for frame in read_frames(head, dataset, entries, Path(folder)):
        from_rgb, labels = frame.logits[None].float(), frame.labels.long()
        for name, logits in ((RGB, from_rgb), (DEPTH, head.model.network.side(frame.images()[None], from_rgb))):
            predicted = F.interpolate(logits.softmax(1), scale_factor=2, mode="bilinear")[0].max(0).indices
            truth = meanings.usual[labels]
            predicted = torch.where(meanings.likelihood[labels, predicted] > 0, truth, predicted)
            scorer.add(truth.byte().numpy(), predicted.byte().numpy(), name)
    check("mIoU that depth adds", gains(f"{model} on {len(entries)} frames", scorer, [RGB, DEPTH])[DEPTH], at_least=2)


if __name__ == "__main__":
    with torch.no_grad():
        {"frames": frames, "rooms": rooms}[sys.argv[1]](*sys.argv[2:])
