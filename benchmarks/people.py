"""How small a person may be before `mask` and `blur` miss them.

    python benchmarks/people.py PEOPLE ROOM... [--model indoor-fine]

PEOPLE holds ordinary photos in `rgb/`, and PNGs in `mask/` that are 1 on a person. Upright people are cut out and
pasted along the horizon of each level panorama, at several heights. One is masked if a mask grown by 1° covers
90% of them, and hidden if the blur leaves under a third of their fine detail.
"""

import argparse
import io
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import panoseg
from harness import report
from panoseg.outputs import render

DEGREES = (32, 8, 24, 12, 16, 6)
PER_ROOM = 18
WIDTH = 2048


def cut_outs(folder: Path) -> list[Image.Image]:
    found = []
    for path in sorted((folder / "rgb").iterdir()):
        mask = np.array(Image.open(folder / "mask" / f"{path.stem}.png")) == 1
        count, regions, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        for region, (left, top, width, height, _) in zip(range(1, count), boxes[1:].tolist(), strict=True):
            if height > max(140, 2.3 * width) and top > 2 and top + height < len(mask) - 8:
                person = Image.open(path).convert("RGB")
                person.putalpha(Image.fromarray(regions == region).convert("L"))
                found.append(person.crop((left, top, left + width, top + height)))
    return found


def detail(photo: Image.Image) -> np.ndarray:
    return np.abs(cv2.Laplacian(np.asarray(photo.convert("L"), np.float32), -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("rooms", type=Path, nargs="+")
    parser.add_argument("--model", default="indoor-fine")
    options = parser.parse_args()
    segmenter, people, random = panoseg.load(options.model), cut_outs(options.people), np.random.default_rng(0)

    outcomes = defaultdict(list)
    for room in options.rooms:
        photo, pasted = Image.open(room).convert("RGB").resize((WIDTH, WIDTH // 2)), []
        for slot, degrees in zip(range(PER_ROOM), cycle(DEGREES)):
            person, height = people[random.integers(len(people))], round(degrees * WIDTH / 360)
            person = person.resize((round(person.width * height / person.height), height), Image.Resampling.LANCZOS)
            corner, where = (slot * WIDTH // PER_ROOM, WIDTH // 4 - height // 8), Image.new("L", photo.size)
            photo.paste(person, corner, person)
            where.paste(255, corner, person)
            pasted.append((degrees, np.array(where) > 127))
        result = segmenter.segment(photo, pose=(0, 0))
        mask = np.array(Image.open(io.BytesIO(render(result, "mask", classes="person", grow=1)))) > 0
        before, after = detail(photo), detail(Image.open(io.BytesIO(render(result, "blur"))))
        for degrees, where in pasted:
            outcomes[degrees].append((mask[where].mean() >= 0.9, after[where].sum() < before[where].sum() / 3))

    rows = []
    for degrees, found in sorted(outcomes.items(), reverse=True):
        masked, blurred = np.sum(found, axis=0)
        distance = 1.7 / np.tan(np.radians(degrees))
        rows.append(
            {"Height, °": degrees, "At, m": distance, "People": len(found), "Masked": masked, "Hidden": blurred}
        )
    report(f"People of 1.7 m, drawn from {len(people)} cut-outs", rows)


if __name__ == "__main__":
    main()
