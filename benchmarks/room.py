"""How near the floor plans of rendered rooms come to their true plans, and how long a room takes.

    panoseg-train render --shaped --out runs/plans --count 50 --seed 1000 --samples 4
    python benchmarks/room.py runs/plans [MODEL]

The labels come from the photo alone in both cases, so the depth adds only its geometry. The fit's
constants were chosen on rooms with seeds below 1000, and on real panoramas.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import panoseg
from harness import check, report, seconds
from panoseg.inputs import read_panorama
from panoseg.room import survey_room
from panoseg.room.schema import Opening, Room
from panoseg_training.render.shaped_rooms import TruePlan

PHOTO, DEPTH = "photo", "photo and depth"
# An opening is found if one of its kind has its middle within this many metres of the true one's.
NEAR = 0.5


def floor_mask(outline: Sequence[tuple[float, float]]) -> np.ndarray:
    """In pixels of 2 cm, with the camera in the middle."""
    return cv2.fillPoly(np.zeros((1500, 1500), np.uint8), [np.rint(50 * np.array(outline) + 750).astype(np.int32)], 1)


def ends(opening: Opening) -> np.ndarray:
    return np.array([complex(*opening.start_m), complex(*opening.end_m)])


def errors(room: Room | None, truth: TruePlan) -> dict[str, list[float]]:
    """A null room counts as wholly wrong."""
    found: dict[str, list[float]] = {"IoU": [0], "area": [1], "height": [1]}
    if room:
        ours, true = floor_mask(room.outline_m), floor_mask(truth.outline_m)
        found["IoU"] = [(ours & true).sum() / (ours | true).sum()]
        found["area"] = [abs(room.floor_area_m2 / cv2.contourArea(np.float32(truth.outline_m)) - 1)]
        found["height"] = [abs(room.height_m / truth.height_m - 1)]
    for label in ("door", "window"):
        left = [ends(opening) for opening in (room.openings if room else ()) if opening.label == label]
        real = [ends(opening) for opening in truth.openings if opening.label == label]
        widths = []
        for true_ends in real:
            apart = [abs(np.mean(other - true_ends)) for other in left]
            if min(apart, default=NEAR) < NEAR:
                widths.append(abs(abs(np.diff(left.pop(np.argmin(apart)))[0]) - abs(np.diff(true_ends)[0])))
        found |= {f"{label} width": widths, f"{label}s": [len(real)], f"false {label}s": [len(left)]}
    return found


def summary(rooms: Sequence[dict[str, list[float]]]) -> dict[str, object]:
    values = {name: [value for room in rooms for value in room[name]] for name in rooms[0]}
    row: dict[str, object] = {"Rooms": len(rooms), "Mean IoU, %": 100 * np.mean(values["IoU"])}
    row |= {f"Median {name} error, %": 100 * np.median(values[name]) for name in ("area", "height")}
    for label in ("door", "window"):
        widths = values[f"{label} width"]
        row[f"Median {label} width error, cm"] = 100 * np.median(widths or np.nan)
        row[f"{label}s found"] = f"{len(widths)} of {sum(values[f'{label}s'])}, {sum(values[f'false {label}s'])} false"
    return row


def main(folder: Path, model: str = "indoor") -> bool:
    segmenter = panoseg.load(model)
    scores, times = defaultdict(list), defaultdict(list)
    for path in sorted((folder / "plans").glob("*.json")):
        truth = TruePlan.model_validate_json(path.read_text())
        photo, depth = (folder / kind / f"{path.stem}.png" for kind in ("rgb", "depth"))
        alone = segmenter.segment(photo, camera_height=truth.camera_height_m)
        with_depth = replace(alone, panorama=read_panorama(photo, depth, size=alone.logits.shape[1:]))
        for given, result in {PHOTO: alone, DEPTH: with_depth}.items():
            found = errors(result.room, truth)
            scores[given, "all"].append(found)
            scores[given, truth.shape].append(found)
            # By now the result holds the segments and the surface, which a reply needs with or without a room.
            times[given].append(1000 * seconds(partial(survey_room, result), repeats=1))

    rows = {key: summary(rooms) for key, rooms in sorted(scores.items())}
    report(f"{model}'s floor plans", [{"Given": given, "Shape": shape, **row} for (given, shape), row in rows.items()])
    area, doors = "Median area error, %", "Median door width error, cm"
    targets = {(PHOTO, area): 4, (DEPTH, area): 1.5, (PHOTO, doors): 10, (DEPTH, doors): 10}
    met = [check(f"{name}, {given}", rows[given, "all"][name], at_most=most) for (given, name), most in targets.items()]
    met += [check(f"Median ms for the room, {given}", np.median(times[given]), at_most=100) for given in times]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), *sys.argv[2:]))
