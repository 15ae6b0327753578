"""How well up is found from the picture, on sites that the guess was not trained on.

Usage: levelling.py INDOOR OUTDOOR CACHE

INDOOR holds rgb/NAME.jpg and a manifest.json with each `name` and `site`; OUTDOOR holds JPEGs, each its own site.
All are taken as level, so a tripod's own lean counts as error. The guess is trained three times, each without a third
of the sites, and those weights are kept in CACHE.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from harness import check, report
from panoseg.geometry.sphere import rotate, rotation
from panoseg.inputs import read_panorama
from panoseg.inputs.levelling import UpFinder
from panoseg_training.levelling.fit import Examples, fit, make_examples
from panoseg_training.levelling.views import random_pose

FOLDS = 3


def held_out_finders(photos: list[Path], folds: list[int], cache: Path) -> list[UpFinder]:
    files = [cache / f"up_without_fold_{fold}.safetensors" for fold in range(FOLDS)]
    if not all(file.exists() for file in files):
        cache.mkdir(parents=True, exist_ok=True)
        examples = make_examples(read_panorama(photo).rgb for photo in photos)
        for fold, file in enumerate(files):
            kept = [group for group in range(len(examples.ups)) if group >= len(folds) or folds[group] != fold]
            save_file(fit(Examples(*(part[kept] for part in examples))).state_dict(), file)
    return [UpFinder(load_file(file)) for file in files]


def leaning(random: np.random.Generator) -> tuple[float, float]:
    direction, degrees = random.uniform(0, 2 * np.pi), random.uniform(8, 25)
    return degrees * np.cos(direction), degrees * np.sin(direction)


def main(indoor: Path, outdoor: Path, cache: Path) -> bool:
    sites = {
        indoor / "rgb" / f"{row['name']}.jpg": row["site"] for row in json.loads((indoor / "manifest.json").read_text())
    }
    sites |= {photo: photo.name for photo in sorted(outdoor.glob("*.jpg"))}
    order = list(dict.fromkeys(sites.values()))
    folds = [order.index(site) % FOLDS for site in sites.values()]
    finders, random = held_out_finders(list(sites), folds, cache), np.random.default_rng(1)

    trials = defaultdict(list)
    for index, (photo, fold) in enumerate(zip(sites, folds, strict=True)):
        panorama = read_panorama(photo)
        place = "outdoor" if photo.parent == outdoor else "indoor"
        poses = {"level": None, "any tilt": random_pose(random)} | ({} if index % 3 else {"8° to 25°": leaning(random)})
        for kind, pose in poses.items():
            rgb, seen, truth = panorama.rgb, panorama.seen, torch.eye(3)
            if pose:
                truth, seen = rotation(random.uniform(0, 360), *pose), None
                rgb = rotate(torch.from_numpy(rgb).movedim(-1, 0), truth).movedim(0, -1).contiguous().numpy()
            started = time.process_time()
            found = finders[fold](rgb, seen)
            error = float((rotation(0, *found or (0, 0))[2] @ truth[2]).clamp(-1, 1).acos().rad2deg())
            trials[place, kind].append((error, found is not None, time.process_time() - started))
            if error > 5:
                print(f"{photo.name}, {kind}: {error:.0f}° off{'' if found else ', left as it was'}")

    rows = []
    for (place, kind), results in trials.items():
        errors, turned, seconds = np.array(results).T
        rows.append(
            {"photos": f"{place}, {kind}", "count": len(errors), "turned": int(turned.sum())}
            | {"median error °": float(np.median(errors))}
            | {f"within {limit}°": f"{np.mean(errors <= limit):.0%}" for limit in (2, 5, 15)}
            | {
                "turned over 15° wrong": int((turned * (errors > 15)).sum()),
                "median CPU ms": 1000 * float(np.median(seconds)),
            }
        )
    report("Finding up, on held-out sites", rows)
    false_alarms = sum(turned for place in ("indoor", "outdoor") for _, turned, _ in trials[place, "level"])
    median = float(np.median([error for error, _, _ in trials["indoor", "any tilt"]]))
    return all(
        [check("level photos turned", false_alarms, at_most=0), check("median error indoors", median, at_most=1)]
    )


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
