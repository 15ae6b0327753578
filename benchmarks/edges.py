"""How many pixels near a true edge are right, with and without moving the boundaries onto the photo's edges.

    python benchmarks/edges.py [--width 6144]

The photo is the bundled sample, which is 2048 wide, and the true labels come from rendering its room again. With
`--width` the photo is rendered too, which takes minutes.
"""

import argparse
from dataclasses import replace

import cv2
import numpy as np

import panoseg
from harness import check, report
from panoseg.catalog import BUNDLED
from panoseg_training.render.camera import shoot
from panoseg_training.render.sample import living_room


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int)
    asked = parser.parse_args().width
    random, width = np.random.default_rng(0), asked or 2048
    shot = shoot(living_room(random), (width // 2, width), 4 if asked else 0, random)
    moved = panoseg.load("indoor").segment(shot.rgb if asked else BUNDLED / "sample.jpg")
    traced = replace(moved, panorama=replace(moved.panorama, detail=None))

    near = cv2.morphologyEx(shot.labels, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) > 0
    before, after = (100 * np.mean((result.labels == shot.labels)[near]) for result in (traced, moved))
    row = {"Where the logits cross, %": before, "On the photo's edges, %": after}
    report(f"Right within 3 pixels of an edge, {width} wide", [row])
    return check("points gained", after - before, at_least=0)


if __name__ == "__main__":
    raise SystemExit(not main())
