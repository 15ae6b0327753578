"""A whole request through each interface, at three sizes; each bundled model and upload; each format; and cold starts.

    python benchmarks/interfaces.py PHOTO

The photo is enlarged to each size and given a sensor's noise. Depth and normals are those of the tests' room.
"""

import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import httpx

import panoseg
from harness import camera_jpeg, check, report, seconds
from panoseg.options import Format
from panoseg.outputs import render
from panoseg_client import Client
from peers import ROOM_UPLOADS, TESTS

sys.path.append(str(TESTS))
from serving import serving

WIDTHS = (1024, 6144, 11008)
PANOSEG = Path(sys.executable).with_name("panoseg")


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def interfaces(photos: dict[int, Path]) -> None:
    segmenter, started = panoseg.load(), time.perf_counter()
    with serving("--no-refine") as server, Client(server.url) as client:
        print(f"The server is ready after {time.perf_counter() - started:.1f} s")
        post = partial(httpx.post, f"{server.url}/segment", timeout=600)
        segmenter.warm_up()
        ways = {
            "Python": lambda photo: render(segmenter.segment(photo), "json"),
            "HTTP": lambda photo: post(files={"rgb": photo.read_bytes()}).raise_for_status(),
            "Client": lambda photo: client.segment(photo).labels,
            "Command line, with its start": lambda photo: run(
                PANOSEG, "segment", photo, "--out", photo.with_suffix("")
            ),
        }
        rows = [
            {"Interface": name, **{width: seconds(partial(way, photo), 1) for width, photo in photos.items()}}
            for name, way in ways.items()
        ]
    report("Seconds for a JSON reply, by the photo's width", rows)


def models(photo: Path) -> None:
    rows = []
    for name in ("indoor", "indoor-sam"):
        segmenter = panoseg.load(name)
        segmenter.warm_up(refine=True)
        for count, refine in ((1, False), (2, False), (3, False), (1, True)):
            timings = segmenter.segment(photo, *ROOM_UPLOADS[1:count], refine=refine).timings_ms
            given = ", ".join(segmenter.modalities[:count]) + ", refined" * refine
            stages = {
                stage: timings.get(stage, 0) / 1000 for stage in ("decode", "network", "refine_encoder", "refine")
            }
            rows.append({"Model": name, "Given": given, **stages})
    report("Seconds in each stage", rows)


def formats(photos: dict[int, Path]) -> None:
    segmenter = panoseg.load()
    labelled = segmenter.segment(photos[WIDTHS[0]], ROOM_UPLOADS[1])
    panoramas = {width: segmenter.prepare(photo, ROOM_UPLOADS[1]).panorama for width, photo in photos.items()}

    def writing(format: Format, width: int) -> float:  # Each copy of the result starts with none of its lazy parts.
        return seconds(lambda: render(replace(labelled, panorama=panoramas[width]), format), repeats=2)

    rows = [{"Format": format, **{width: writing(format, width) for width in WIDTHS}} for format in get_args(Format)]
    report("Seconds from logits to bytes, with depth, by the photo's width", rows)


def main(source: Path) -> None:
    check("panoseg --help, s", seconds(partial(run, PANOSEG, "--help"), 5), at_most=0.5)
    check(
        "the client's import, s", seconds(partial(run, sys.executable, "-c", "import panoseg_client"), 5), at_most=0.5
    )
    with TemporaryDirectory() as folder:
        photos = {width: Path(folder, f"{width}.jpg") for width in WIDTHS}
        for width, photo in photos.items():
            photo.write_bytes(camera_jpeg(source, width))
        interfaces(photos)
        formats(photos)
        models(photos[WIDTHS[0]])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
