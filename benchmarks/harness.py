"""What the benchmarks share: timers, a memory probe, a large photo and the report."""

import io
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import psutil
from PIL import Image


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best wall time of several runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_megabytes(work: Callable[[], object]) -> float:
    """The most resident memory that `work` adds to this process, sampled every 2 ms."""
    process, finished = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.002):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        finished.set()
        watcher.join()
    return (max(samples) - samples[0]) / 1e6


def camera_jpeg(photo: Path, width: int) -> bytes:
    """The photo with a sensor's noise, since a smooth enlargement would decode faster than a real one."""
    with Image.open(photo) as image:
        pixels = np.array(image.convert("RGB").resize((width, width // 2), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).integers(0, 10, (*pixels.shape[:2], 1), np.uint8)
    stream = io.BytesIO()
    Image.fromarray(np.minimum(pixels, 246) + noise).save(stream, "JPEG", quality=92)
    return stream.getvalue()


def distance(found: np.ndarray, reference: np.ndarray) -> float:
    """Relative L2."""
    return float(np.linalg.norm(found - reference) / np.linalg.norm(reference))


def report(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print a Markdown table whose columns are the first row's keys."""
    table = list(rows)
    lines: list[Sequence[object]] = [list(table[0]), ["---"] * len(table[0]), *(list(row.values()) for row in table)]
    print(f"\n## {title}\n")
    for line in lines:
        print("|", " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in line), "|")
    print(flush=True)


def check(name: str, value: float, at_least: float | None = None, at_most: float | None = None) -> bool:
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
    print(f"{'met' if met else 'MISSED':6} {name}: {value:.4g} (target: {target})", flush=True)
    return met


def process_peak_megabytes() -> float:
    """This process's most resident memory so far, on Linux. getrusage would count its parent's too."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
