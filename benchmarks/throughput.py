"""Requests a second that the work round the network allows, on one core and on two. Linux only.

    python benchmarks/throughput.py PHOTO [MODEL] [REQUESTS]

The model labels the photo once. A stand-in then answers every batch with those logits after 20 ms, as a GPU would. A
small random network would not do: the cost of instances and outlines depends on the labels being those of a room.
Finding the pose from the picture runs on the CPU whatever the device, so it is timed both with and without.
"""

import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil

import panoseg
from harness import camera_jpeg, check, report
from panoseg.segmenter import Job

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import serving_in_thread

CLIENTS = 8


class StandIn:
    max_batch = 8

    def __init__(self, segmenter: panoseg.Segmenter, result: panoseg.Segmentation) -> None:
        self._segmenter, self._result = segmenter, result

    def __getattr__(self, name: str) -> object:
        return getattr(self._segmenter, name)

    def predict(self, jobs: Sequence[Job]) -> list[SimpleNamespace]:
        time.sleep(0.02)
        return [SimpleNamespace(result=replace(self._result, panorama=job.panorama)) for job in jobs]


def use_cores(cores: Sequence[int]) -> None:
    for thread in psutil.Process().threads():
        with suppress(ProcessLookupError):  # It has ended meanwhile.
            os.sched_setaffinity(thread.id, cores)


def rate(http: httpx.Client, photo: bytes, pose: str, requests: int) -> float:
    def post(_: int) -> None:
        http.post("/segment", files={"rgb": photo}, data={"pose": pose}).raise_for_status()

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(post, range(requests)))
    return requests / (time.perf_counter() - started)


def main(source: str, model: str = "indoor", requests: str = "24") -> None:
    segmenter, cores, rows = panoseg.load(model), sorted(os.sched_getaffinity(0)), []
    with serving_in_thread(StandIn(segmenter, segmenter.segment(source))) as http:
        for width, pose in product((1024, 6144), ("0,0", "")):
            photo, rates = camera_jpeg(Path(source), width), []
            rate(http, photo, pose, 2)
            for count in (1, 2):
                use_cores(cores[:count])
                rates.append(rate(http, photo, pose, int(requests)))
            case = {"Width": width, "Pose": "given" if pose else "found"}
            rows.append(case | {"One core": rates[0], "Two cores": rates[1], "Ratio": rates[1] / rates[0]})
    report(f"JSON replies a second to {CLIENTS} clients on the same cores, with a stand-in for {model}", rows)
    check("two cores over one, at the least", min(row["Ratio"] for row in rows), at_least=1.6)


if __name__ == "__main__":
    main(*sys.argv[1:])
