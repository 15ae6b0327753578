"""Messages, and long loops with their progress bars. Under `torchrun`, only the first process speaks."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import track

MOST_THREADS = 8
SECONDS_BETWEEN_LINES = 5

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=os.environ.get("RANK", "0") != "0")


def progress[T](items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """A terminal shows a bar. A pipe or a log file gets a line every few seconds, and one at the end."""
    if console.is_terminal:
        yield from track(items, title, total, console=console, transient=True)
        return
    spoke = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done == total or time.monotonic() - spoke > SECONDS_BETWEEN_LINES:
            console.print(f"{title}: {done}/{total}")
            spoke = time.monotonic()


def ahead[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Works as `map` does, in threads that stay a few items ahead."""
    threads = min(os.process_cpu_count() or 1, MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items, buffersize=threads)
