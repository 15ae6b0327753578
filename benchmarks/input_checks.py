"""What reading a panorama costs, and whether its checks refuse the right pictures.

Usage: input_checks.py [--panoramas FOLDER]... [--ordinary FOLDER]... [--rooms FOLDER]

The first two hold JPEGs: real panoramas, and ordinary photos, which are cut to 2:1. The last is what
`panoseg-train render` wrote.
"""

import argparse
import io
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from harness import camera_jpeg, check, report, seconds
from panoseg import InputError
from panoseg.catalog import BUNDLED
from panoseg.inputs import read_panorama
from panoseg.inputs.filters import CHECK_SIZE, resized
from panoseg.inputs.floor import find_levels
from panoseg.inputs.framing import place
from panoseg.inputs.padding import padding
from panoseg.inputs.pairing import mismatch
from panoseg.inputs.ray_check import check_along_rays
from panoseg.options import SegmentOptions

MILLIMETRES = SegmentOptions(depth_unit="mm")


def speed() -> bool:
    file = camera_jpeg(BUNDLED / "sample.jpg", 6080)
    decode = seconds(lambda: Image.open(io.BytesIO(file)).load())
    photo = read_panorama(file).photo
    read, shown = seconds(lambda: read_panorama(file)) / decode, seconds(lambda: photo((3040, 6080))) / decode

    sample = read_panorama(BUNDLED / "sample.jpg", BUNDLED / "sample_depth.png")
    grey = resized(cv2.cvtColor(sample.rgb, cv2.COLOR_RGB2GRAY), CHECK_SIZE)
    depth, seen = np.ascontiguousarray(sample.depth[::2, ::2]), np.ones(CHECK_SIZE, bool)
    checks = {
        "layout": lambda: place(sample.placement.size, None, grey, MILLIMETRES),
        "padding": lambda: padding(sample.rgb),
        "distance along the ray": lambda: check_along_rays(depth),
        "depth belongs to the photo": lambda: mismatch(grey, seen, depth),
        "a given unit": lambda: find_levels(depth, sample.placement.rotation, thorough=False),
    }
    rows = [{"check": name, "ms": 1000 * seconds(work, 10)} for name, work in checks.items()]
    report("The checks of a photo with depth", rows)
    met = [
        check("all of them, ms", sum(row["ms"] for row in rows), at_most=30),
        check("reading a 6K JPEG, in Pillow decodes", read, at_most=1.3),
        check("its full-size photo, in Pillow decodes", shown, at_most=1.1),
    ]
    return all(met)


def is_refused(photo: Path | np.ndarray) -> bool:
    try:
        read_panorama(photo, size=CHECK_SIZE)
    except InputError:
        return True
    return False


def middle_two_to_one(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        rows = min(image.height, image.width // 2)
        return np.array(image.convert("RGB"))[(image.height - rows) // 2 :][:rows, : 2 * rows]


def main() -> bool:
    parser = argparse.ArgumentParser()
    parser.add_argument("--panoramas", type=Path, action="append", default=[])
    parser.add_argument("--ordinary", type=Path, action="append", default=[])
    parser.add_argument("--rooms", type=Path)
    folders = parser.parse_args()
    met = [speed()]
    if panoramas := [path for folder in folders.panoramas for path in folder.glob("*.jpg")]:
        met.append(check(f"of {len(panoramas)} panoramas, refused", sum(map(is_refused, panoramas)), at_most=0))
    if ordinary := [path for folder in folders.ordinary for path in folder.glob("*.jpg")]:
        refused = np.mean([is_refused(middle_two_to_one(path)) for path in ordinary])
        met.append(check(f"of {len(ordinary)} ordinary photos, the share refused", refused, at_least=0.9))
    if folders.rooms:
        photos = sorted((folders.rooms / "rgb").iterdir())
        depths = [folders.rooms / "depth" / photo.name for photo in photos]
        for name, offered, least, most in (("own", depths, None, 0), ("another's", depths[1:] + depths[:1], 0.9, None)):
            read = (read_panorama(*pair, options=MILLIMETRES) for pair in zip(photos, offered, strict=True))
            left_out = np.mean([panorama.depth is None for panorama in read])
            met.append(check(f"of {len(photos)} rooms with {name} depth, the share left out", left_out, least, most))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
