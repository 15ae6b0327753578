"""The baseline that a bundled head must beat: a plain three-layer head on the same frozen encoder, on the same folds.

First cross-validate the recipe as its header says, which also fills the feature cache. Then:

    python benchmarks/quick_head.py PANORAMAS runs/indoor [RECIPE]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness import check, report
from panoseg.networks.layers import WrapConv
from panoseg_training.datasets import UNLABELLED, open_dataset
from panoseg_training.features import feature_path, read_features
from panoseg_training.losses import class_weights
from panoseg_training.metrics import Confusion, Scores, confusion
from panoseg_training.model import model_config
from panoseg_training.recipe import Recipe, read_recipe
from panoseg_training.run_folder import RunFolder
from panoseg_training.samples import load_sample

RECIPE = Path(__file__).parents[1] / "training/recipes/indoor.toml"
STEPS, BATCH = 700, 4


class QuickHead(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(4 * 768, 192)
        self.row_bias = nn.Parameter(torch.zeros(32, 1, 192))
        self.rest = nn.Sequential(nn.GELU(), nn.Dropout(0.2), WrapConv(192, 128, 3), nn.GELU(), nn.Linear(128, classes))

    def forward(self, taps: Tensor, size: tuple[int, ...]) -> Tensor:
        """One view's taps [4, h, w, C] -> logits [1, K, *size]."""
        tokens = F.layer_norm(taps.permute(1, 2, 0, 3).float(), (768,), eps=1e-6).flatten(2)
        logits = self.rest(self.linear(tokens)[None] + self.row_bias).permute(0, 3, 1, 2)
        return F.interpolate(logits.contiguous(), size, mode="bilinear")


def quick_fold(recipe: Recipe) -> Confusion:
    dataset = open_dataset(recipe.data)
    config = model_config(recipe.model, dataset)
    examples = []
    for entry in dataset.train + dataset.held_out:
        sample = load_sample(entry, dataset, config.size, modalities=1)
        taps = read_features(feature_path(recipe.cache.folder, replace(config, views=1), sample.images(config)))
        examples.append((taps[0, 0], sample.labels))
    train, held_out = examples[: len(dataset.train)], examples[len(dataset.train) :]
    pixels = sum(labels.flatten().bincount(minlength=256)[: config.classes] for _, labels in train)
    weights = class_weights(pixels, 0.4)

    torch.manual_seed(0)
    head = QuickHead(config.classes)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=STEPS)
    for _ in range(STEPS):
        taps, labels = zip(*(train[index] for index in torch.randperm(len(train))[:BATCH]), strict=True)
        targets = torch.stack(labels)[:, 2::4, 2::4].long()
        logits = torch.cat([head(one, targets.shape[1:]) for one in taps])
        optimizer.zero_grad()
        F.cross_entropy(logits, targets, weights, ignore_index=UNLABELLED).backward()
        optimizer.step()
        schedule.step()

    head.eval().requires_grad_(False)
    predicted = (head(taps, config.size)[0].max(0).indices.byte().numpy() for taps, _ in held_out)
    return sum(confusion(truth.numpy(), p, config.classes) for (_, truth), p in zip(held_out, predicted, strict=True))


def main(panoramas: str, runs: str, recipe_file: str | Path = RECIPE) -> None:
    overrides = [f"data.root={panoramas}", "data.hold_out=true", "data.folds=3", f"output.folder={runs}"]
    recipe = read_recipe(recipe_file, overrides)
    quick = Scores.of(sum(quick_fold(run) for run in recipe.runs()), recipe.data.classes)
    print("quick head:", quick.model_dump_json(exclude={"confusion"}), flush=True)
    folds = [Scores.model_validate_json(RunFolder(run.output.folder).validation.read_text()) for run in recipe.runs()]
    ours = Scores.of(np.sum([fold.confusion for fold in folds], axis=0), recipe.data.classes)
    rows = [
        {"Head": name, "mIoU": scores.miou, "Pixel accuracy": scores.pixel_accuracy, **scores.iou}
        for name, scores in (("quick", quick), (Path(recipe_file).stem, ours))
    ]
    report("Cross-validation by site, three folds pooled", rows)
    check("mIoU above the quick head", ours.miou - quick.miou, at_least=6)


if __name__ == "__main__":
    main(*sys.argv[1:])
