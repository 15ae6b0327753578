"""A whole request through each interface and each format at three sizes, each served model, and cold starts.

    python benchmarks/interfaces.py PHOTO

The photo, which should show a room, is enlarged to each size and given a sensor's noise. Whatever needs depth is timed
on the tests' rendered room, since a depth map must belong to its photo.
"""

import statistics
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

import panoseg
from harness import camera_jpeg, check, report, seconds
from panoseg.catalog import DEFAULT_SERVED
from panoseg.outputs import FORMATS, render
from panoseg_client import Client
from peers import ROOM_UPLOADS, TESTS

sys.path.append(str(TESTS))
from serving import serving

WIDTHS = (1024, 6144, 11008)


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def interfaces(segmenter: panoseg.Segmenter, photos: dict[int, Path]) -> None:
    started = time.perf_counter()
    with serving("--no-refine") as server, Client(server.url) as client:
        print(f"The server is ready after {time.perf_counter() - started:.1f} s")
        post = partial(httpx.post, f"{server.url}/segment", timeout=600)
        ways = {
            "Python": lambda photo: render(segmenter.segment(photo), "json"),
            "HTTP": lambda photo: post(files={"rgb": photo.read_bytes()}).raise_for_status(),
            "Client": lambda photo: client.segment(photo).labels,
            "Command line": lambda photo: python("-m", "panoseg_service", "segment", photo, "--out", photo.parent),
        }
        times = {
            name: {width: seconds(partial(way, photos[width]), 1) for width in WIDTHS} for name, way in ways.items()
        }
        report("Seconds for a JSON reply, by the photo's width", [{"Interface": name, **times[name]} for name in ways])

        rows = []
        for model in DEFAULT_SERVED:
            for count in (1, 3) if model == DEFAULT_SERVED[0] else (1,):
                result = client.segment(*ROOM_UPLOADS[:count], model=model)
                stages = {stage: result.timings_ms[stage] / 1000 for stage in ("decode", "network")}
                rows.append({"Model": model, "Given": ", ".join(result.modalities), **stages})
        report("Seconds in each stage", rows)

    added = statistics.median(times["Command line"][width] - times["Python"][width] for width in WIDTHS)
    check("what the command line adds to a request (median), s", added, at_most=2.5)
    print(f"Starting Python and importing torch takes {seconds(partial(python, '-c', 'import torch'), 1):.2f} s")


def formats(segmenter: panoseg.Segmenter, photos: dict[int, Path]) -> None:
    def at_each_width(sources: list[object], **options: object) -> list[panoseg.Segmentation]:
        labelled = segmenter.segment(sources[0], **options)
        return [replace(labelled, panorama=segmenter.prepare(source, **options).panorama) for source in sources]

    def writing(result: panoseg.Segmentation, format: str) -> float:
        options = {"classes": "chair,door", "grow": 1} if format in ("mask", "blur") else {}
        return seconds(lambda: render(replace(result), format, **options), 1)  # A copy has none of the lazy parts.

    plain = at_each_width(list(photos.values()))
    scaled = at_each_width(list(photos.values()), camera_height=1.5)
    deep = at_each_width([camera_jpeg(ROOM_UPLOADS[0], width) for width in WIDTHS], depth=ROOM_UPLOADS[1])
    cases = [("json", "camera_height", scaled), ("json", "depth", deep)]
    for format, kind in FORMATS.items():
        cases.append((format, "depth", deep) if kind.needs_depth or kind.needs_scale else (format, "", plain))
    rows = []
    for format, given, results in cases:
        writing(results[0], format)  # The first call imports the format's libraries.
        times = {width: writing(result, format) for width, result in zip(WIDTHS, results, strict=True)}
        rows.append({"Format": format, "With": given, **times})
    report("Seconds from logits to bytes, by the photo's width", rows)


def main(source: Path) -> None:
    check("panoseg --help, s", seconds(partial(python, "-m", "panoseg_service", "--help")), at_most=0.5)
    check("the client's import, s", seconds(partial(python, "-c", "import panoseg_client")), at_most=0.5)
    segmenter = panoseg.load()
    segmenter.warm_up()
    with TemporaryDirectory() as folder:
        photos = {width: Path(folder, f"{width}.jpg") for width in WIDTHS}
        for width, photo in photos.items():
            photo.write_bytes(camera_jpeg(source, width))
        interfaces(segmenter, photos)
        formats(segmenter, photos)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
