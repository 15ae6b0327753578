"""What HTTP and the client add to the Python API's time, for the same labels and instances.

Usage: python benchmarks/http_overhead.py [MODEL] [REPEATS]
"""

import statistics
import sys
import time
from pathlib import Path

import panoseg
from harness import camera_jpeg, check, report, seconds
from panoseg.catalog import BUNDLED
from panoseg_client import Client

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import serving


def compare(segmenter: panoseg.Segmenter, client: Client, photo: bytes, repeats: int) -> dict[str, float]:
    """The two take turns, so that a drift in the machine's speed falls on both."""
    outside_network: dict[object, list[float]] = {segmenter: [], client: []}

    def through(interface: panoseg.Segmenter | Client) -> None:
        started = time.perf_counter()
        result = interface.segment(photo)
        _ = result.labels, result.instances
        outside_network[interface].append(time.perf_counter() - started - result.timings_ms["network"] / 1000)

    times = [[seconds(lambda each=each: through(each), 1) for each in outside_network] for _ in range(repeats)]
    python, http = map(min, zip(*times, strict=True))
    added = statistics.median(outside_network[client]) - statistics.median(outside_network[segmenter])
    return {"Python API, s": python, "client, s": http, "ratio": http / python, "added outside the network, s": added}


def main(model: str = "indoor", repeats: str = "5") -> None:
    segmenter = panoseg.load(model)
    segmenter.warm_up()
    with serving("--model", model, "--no-refine") as server, Client(server.url) as client:
        photos = {width: camera_jpeg(BUNDLED / "sample.jpg", width) for width in (1024, 6144)}
        rows = [{"width": width, **compare(segmenter, client, photo, int(repeats))} for width, photo in photos.items()]
    report(f"HTTP overhead: {segmenter.name}, {segmenter.device}, {segmenter.precision}", rows)
    for row in rows:
        check(f"client over Python API, {row['width']} wide", row["ratio"], at_most=1.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
