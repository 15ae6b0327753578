"""What an 11008 x 5504 JPEG adds to a request, over the same picture at 1024 x 512.

    python benchmarks/large_photo.py [--model M] [--width 11008]

The network's work is the same for both, so it runs once, and only decoding and the reply are timed.
"""

import argparse
import ctypes
import io
import sys
from dataclasses import replace
from functools import partial

from PIL import Image

import panoseg
from harness import camera_jpeg, check, peak_megabytes, report, seconds
from panoseg.catalog import BUNDLED
from panoseg.options import DEFAULT_MODEL, Format
from panoseg.outputs import render

FORMATS: tuple[Format, ...] = ("png", "json", "overlay")


def decode_whole(photo: bytes) -> None:
    """The peer: Pillow's plain way to a model-sized picture."""
    Image.open(io.BytesIO(photo)).convert("RGB").resize((1024, 512), Image.Resampling.LANCZOS)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--width", type=int, default=11008)
    options = parser.parse_args()

    small, large = (camera_jpeg(BUNDLED / "sample.jpg", width) for width in (1024, options.width))
    segmenter = panoseg.load(options.model)
    labelled = segmenter.segment(small)

    def request(photo: bytes, format: Format) -> None:
        render(replace(labelled, panorama=segmenter.prepare(photo).panorama), format)

    added = {}
    for format in FORMATS:
        on_small, on_large = partial(request, small, format), partial(request, large, format)
        on_small()
        ctypes.CDLL(None).malloc_trim(0)  # Or glibc reuses freed pages, and the request seems to need none.
        megabytes = peak_megabytes(on_large)
        added[format] = (seconds(on_large) - seconds(on_small), megabytes)
    rows = [{"Format": name, "Seconds added": time, "Peak MB": size} for name, (time, size) in added.items()]
    report(f"A {options.width} x {options.width // 2} JPEG of {len(large) / 1e6:.0f} MB", rows)

    ours, peer = seconds(partial(segmenter.prepare, large)), seconds(partial(decode_whole, large))
    report("Decoding it to the model's size", [{"panoseg, s": ours, "Pillow in full, s": peer, "Ratio": peer / ours}])
    return all(
        [
            check("seconds added to a png request", added["png"][0], at_most=1),
            check("MB added to a png request", added["png"][1], at_most=600),
            check("seconds added to a json request", added["json"][0], at_most=3),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
