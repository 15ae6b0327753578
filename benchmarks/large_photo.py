"""What large JPEGs cost besides the network: 11008 x 5504 for each format, and 6144 x 3072 to JSON.

    python benchmarks/large_photo.py [PHOTO] [--model M] [--classes person]

The photo is enlarged to each size. The network's work is the same for all of them, so it runs once, and only decoding
and the reply are timed. Give a real photo that shows `--classes`: the cost follows the length of the labels' edges.
"""

import argparse
import ctypes
import io
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

import panoseg
from harness import camera_jpeg, check, peak_megabytes, report, seconds
from panoseg.catalog import BUNDLED
from panoseg.options import Format
from panoseg.outputs import render

# The most seconds and megabytes that an 11K photo may add to each format.
TARGETS: dict[Format, tuple[float | None, float | None]] = {
    "png": (1, 600),
    "json": (3, None),
    "overlay": (None, None),
    "mask": (1.5, 700),
    "blur": (1.5, 700),
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, default=BUNDLED / "sample.jpg")
    parser.add_argument("--model", default="indoor-fine")
    parser.add_argument("--classes", default="person,sofa", help="What the mask and the blur cover.")
    options = parser.parse_args()

    small, medium, large = (camera_jpeg(options.photo, width) for width in (1024, 6144, 11008))
    segmenter = panoseg.load(options.model)
    labelled = segmenter.segment(small)

    def request(photo: bytes, format: Format) -> None:
        chosen = {"classes": options.classes, "grow": 1, "invert": True} if format in ("mask", "blur") else {}
        # With the pose given, the pass that finds the tilt is left out, as the network is.
        panorama = segmenter.prepare(photo, pose=(0, 0)).panorama
        render(replace(labelled, panorama=panorama), format, **chosen)

    added = {}
    for format in TARGETS:
        on_small, on_large = partial(request, small, format), partial(request, large, format)
        on_small()
        ctypes.CDLL(None).malloc_trim(0)  # Or glibc reuses freed pages, and the request seems to need none.
        megabytes = peak_megabytes(on_large)
        added[format] = (seconds(on_large) - seconds(on_small), megabytes)
    rows = [{"Format": name, "Seconds added": time, "Peak MB": size} for name, (time, size) in added.items()]
    report(f"An 11008 x 5504 JPEG of {len(large) / 1e6:.0f} MB, over the same picture at 1024 x 512", rows)

    decode = seconds(lambda: Image.open(io.BytesIO(medium)).load(), repeats=7)
    stages = {
        "Reading the photo": seconds(partial(segmenter.prepare, medium, pose=(0, 0)), repeats=7),
        "All but the network": seconds(partial(request, medium, "json"), repeats=7),
    }
    rows = [{"Stage": name, "Seconds": time, "Full Pillow decodes": time / decode} for name, time in stages.items()]
    report(f"A 6144 x 3072 JPEG of {len(medium) / 1e6:.0f} MB to JSON, with {len(segmenter.classes)} classes", rows)

    met = [check("full decodes for all but the network", stages["All but the network"] / decode, at_most=4)]
    for format, targets in TARGETS.items():
        for unit, value, most in zip(("seconds", "MB"), added[format], targets, strict=True):
            if most:
                met.append(check(f"{unit} added to a {format} request", value, at_most=most))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
