"""How well `add-class.toml` learns radiators from five rendered rooms, and what that does to the other classes.

    python benchmarks/add_class.py [FOLDER]

Only the radiators are labelled, as polygons in a COCO file. The rooms and their features stay in FOLDER, so only the
first run's time includes encoding.
"""

import json
import shutil
import sys
import time
from collections import defaultdict
from itertools import count, islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from PIL import Image

from harness import check, report
from panoseg import checkpoint
from panoseg.backends.pytorch import Model, frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg_training.evaluation.metrics import Scores, confusion
from panoseg_training.loop.feature_cache import feature_path, read_features, write_features
from panoseg_training.recipe import read_recipe
from panoseg_training.render import clutter
from panoseg_training.render.camera import Shot, shoot
from panoseg_training.render.layout import Room
from panoseg_training.render.scene import Frame
from panoseg_training.render.sensor import degrade
from panoseg_training.trainer import fit

RECIPE = Path(__file__).parents[1] / "training" / "recipes" / "add-class.toml"
SIZE, TRAIN, TEST = (512, 1024), 5, 8
CLASSES = (*STANFORD2D3DS_CLASSES, "radiator")
RADIATOR = len(CLASSES) - 1
RUNTIME = Runtime.choose("cpu")


def furnished(seed: int) -> tuple[Frame, Frame]:
    """A room, and the same room with only its radiators labelled as clutter."""
    build, marked = clutter.radiator, set()

    def radiator(at: Frame, width: float) -> None:
        first = len(at.parts)
        build(at, width)
        marked.update(range(first, len(at.parts)))

    with patch.object(clutter, "radiator", radiator):
        room = Room(np.random.default_rng(seed)).furnish()
    parts = [part._replace(label="clutter" if index in marked else "wall") for index, part in enumerate(room.parts)]
    return room, Frame(parts, room.lights)


def radiators(marked: Frame, size: tuple[int, int]) -> np.ndarray:
    """The gaps between the fins are closed, as anyone who outlines a radiator would do."""
    fins = shoot(marked, size, 0, np.random.default_rng(0)).labels == CLASSES.index("clutter")
    return cv2.morphologyEx(fins.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))


def rooms(folder: Path):
    """The first rooms, by seed, in which radiators take up at least a thousandth of the picture."""
    for seed in count():
        if not (path := folder / f"room{seed}.npz").exists():
            room, marked = furnished(seed)
            if all(part.label == "wall" for part in marked.parts) or radiators(marked, (64, 128)).mean() < 0.001:
                continue
            rng = np.random.default_rng(seed)
            shot = degrade(shoot(room, SIZE, 4, rng), rng)
            shot.labels[radiators(marked, SIZE) > 0] = RADIATOR
            np.savez(path, **shot._asdict())
        yield Shot(**np.load(path))


def write_export(shots: list[Shot], root: Path) -> None:
    (root / "images").mkdir(parents=True, exist_ok=True)
    file = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "radiator"}]}
    for number, shot in enumerate(shots):
        Image.fromarray(shot.rgb).save(root / "images" / f"{number}.jpg", quality=92)
        file["images"].append({"id": number, "file_name": f"{number}.jpg", "height": SIZE[0], "width": SIZE[1]})
        mask = (shot.labels == RADIATOR).view(np.uint8)
        outlines = [
            (one.ravel() + 0.5).tolist()
            for one in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        ]
        file["annotations"].append({"image_id": number, "category_id": 1, "segmentation": outlines})
    (root / "annotations.json").write_text(json.dumps(file))


@RUNTIME.computing()
def confusions(models: dict[str, Model], shots: list[Shot], cache: Path) -> dict[tuple[str, bool], np.ndarray]:
    """For each model, with depth and without. Each photo is encoded once for all of them."""
    config, totals = models["before"].config, defaultdict(int)
    encoder = frozen_encoder(config.frozen.encoder, RUNTIME)
    for shot in shots:
        images = config.network_input(torch.tensor(shot.rgb), torch.tensor(shot.depth).float())[None]
        if not (path := feature_path(cache, config.frozen, images[0, :1])).exists():
            write_features(config.frozen.encode(encoder, images, 1)[0], path)
        for name, model in models.items():
            for depth in (False, True):
                labels = model(images[:, : 1 + depth], read_features(path)[None]).logits[0].max(0).indices
                totals[name, depth] += confusion(shot.labels, labels.byte().numpy(), len(CLASSES))
    return totals


def main(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    shots = list(islice(rooms(folder), TRAIN + TEST))
    write_export(shots[:TRAIN], folder / "export")
    shutil.rmtree(folder / "run", ignore_errors=True)
    places = {"data.root": "export", "cache.folder": "features", "output.folder": "run"}
    settings = [f"{key}={folder / name}" for key, name in places.items()]
    recipe = read_recipe(RECIPE, ["data.new_classes=radiator", *settings])
    wall, cpu = time.perf_counter(), time.process_time()
    [trained] = fit(recipe)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

    paths = {"before": recipe.model.start_from, "after": str(trained)}
    models = {name: Model(checkpoint.open_model(path), RUNTIME) for name, path in paths.items()}
    rows = {}
    for (name, depth), matrix in confusions(models, shots[TRAIN:], folder / "features").items():
        # The radiators' own pixels are left out of the rest, where they could only count against the old model.
        rest = Scores.of(matrix * (np.arange(len(CLASSES)) != RADIATOR)[:, None], CLASSES).miou
        iou = Scores.of(matrix, CLASSES).iou["radiator"]
        rows[name, depth] = {"Model": name, "Depth": depth, "Radiator's IoU": iou, "The rest's mIoU": rest}
    report(f"{TEST} other rooms; adding took {wall:.0f} s, and {cpu:.0f} s of CPU time", rows.values())
    met = [check("seconds to add the class", wall, at_most=300)]
    for depth, given in ((False, "from RGB"), (True, "with depth")):
        before, after = rows["before", depth], rows["after", depth]
        met.append(check(f"radiator's IoU {given}", after["Radiator's IoU"], at_least=50))
        lost = before["The rest's mIoU"] - after["The rest's mIoU"]
        met.append(check(f"mIoU that the rest lose {given}", lost, at_most=1))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1] if sys.argv[1:] else "runs/add-class-benchmark")))
