"""The service under stress, with a tiny network: a long mixed soak, and a burst that SIGTERM cuts short.

Usage: python benchmarks/soak.py [REQUESTS]
"""

import asyncio
import contextlib
import io
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

import panoseg
from harness import check, report

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from conftest import write_tiny
from serving import Server, photo, serving

# A megabyte after each picture's end, so that an upload that is kept shows in the server's memory.
BALLAST = bytes(1_000_000)


def send_one(http: httpx.Client, seed: int) -> tuple[str, int | str]:
    chance, picture = random.Random(seed), photo(seed, 256) + BALLAST
    kind = chance.choice(["good", "good", "not a picture", "cut off", "bad field", "left waiting", "left uploading"])
    fields = {"format": chance.choice(["json", "png", "overlay", "coco", "cvat"])}
    if kind == "bad field":
        fields[chance.choice(["model", "format", "depth_unit"])] = "junk"
    upload = {"not a picture": BALLAST, "cut off": picture[:200]}.get(kind, picture)
    request = http.build_request("POST", "/segment", files={"rgb": upload}, data=fields)
    if kind == "left waiting":
        request.extensions["timeout"]["read"] = chance.uniform(0.001, 0.05)
    if kind == "left uploading":
        request.stream = httpx.ByteStream(request.read()[:500_000])  # short of its length, so httpx hangs up
    try:
        return kind, http.send(request).status_code
    except Exception:
        if not kind.startswith("left"):
            raise
        return kind, "none"


def gauges(http: httpx.Client) -> float:
    found = re.findall(r"^panoseg_(?:queue_depth|buffered_bytes) (.+)$", http.get("/metrics").text, re.MULTILINE)
    depth, buffered = map(float, found)
    return depth + buffered


def soak(server: Server, requests: int) -> None:
    process, outcomes, megabytes = psutil.Process(server.process.pid), Counter(), []
    with httpx.Client(base_url=server.url, timeout=600) as http, ThreadPoolExecutor(8) as pool:
        for outcome in pool.map(lambda seed: send_one(http, seed), range(requests)):
            outcomes[outcome] += 1
            megabytes.append(process.memory_info().rss / 1e6)
        time.sleep(2)
        left_over = gauges(http)
    rows = [{"request": kind, "status": status, "count": count} for (kind, status), count in outcomes.items()]
    report(f"Soak of {requests} requests", sorted(rows, key=str))
    fifths = [statistics.median(part) for part in np.array_split(megabytes, 5)]
    report("Median resident memory", [{"fifth": index, "MB": value} for index, value in enumerate(fifths, 1)])
    wrong = sum(
        count
        for (kind, status), count in outcomes.items()
        if status not in ((200, "none") if kind == "good" or kind.startswith("left") else (422,))
    )
    check("wrong statuses", wrong, at_most=0)
    check("memory, last fifth over second", fifths[-1] / fifths[1], at_most=1.03)
    check("queue and upload gauges afterwards", left_over, at_most=0)


def probe_until_exit(server: Server) -> list[float]:
    """The time of each liveness probe, in milliseconds."""
    times = []
    with httpx.Client(base_url=server.url, timeout=60) as http, contextlib.suppress(httpx.TransportError):
        while True:
            times.append(http.get("/health/live").raise_for_status().elapsed.total_seconds() * 1000)
            time.sleep(0.01)
    return times


async def send_burst(server: Server, photos: list[bytes]) -> list[httpx.Response]:
    async with httpx.AsyncClient(base_url=server.url, timeout=600) as http:
        posts = [
            asyncio.create_task(http.post("/segment", files={"rgb": each}, data={"format": "png"})) for each in photos
        ]
        await asyncio.wait(posts, return_when=asyncio.FIRST_COMPLETED)
        server.process.terminate()
        return await asyncio.gather(*posts)


def burst(server: Server, model: Path) -> None:
    photos = [photo(seed, 1024) for seed in range(80)]
    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe_until_exit, server)
        responses = asyncio.run(send_burst(server, photos))
    segmenter, statuses = panoseg.load(model, device="cpu"), Counter(each.status_code for each in responses)
    agreements = [
        np.mean(np.asarray(Image.open(io.BytesIO(response.content))) == segmenter.segment(each).labels)
        for each, response in zip(photos, responses, strict=True)
        if response.is_success
    ]
    report("80 requests at once, then SIGTERM", [{"status": key, "count": value} for key, value in statuses.items()])
    check("other statuses than 200, 429 and 503", 80 - statuses[200] - statuses[429] - statuses[503], at_most=0)
    check("accepted", statuses[200], at_least=16)
    check("least agreement with the photo's own labels", min(agreements), at_least=0.9)
    check(f"slowest of {len(probing.result())} liveness probes, ms", max(probing.result()), at_most=250)
    check("exit status", abs(server.process.wait()), at_most=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tiny = write_tiny(Path(folder, "tiny.safetensors"), modalities=1)
        with serving("--model", tiny, "--no-refine", "--device", "cpu") as running:
            soak(running, int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
            burst(running, tiny)
