"""Messages, and long loops with their progress bars. Under `torchrun`, only the first process speaks."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
R = TypeVar("R")
MOST_THREADS = 8
SECONDS_BETWEEN_LINES = 5

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=os.environ.get("RANK", "0") != "0")


def progress(items: Iterable[T], title: str, total: int) -> Iterator[T]:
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


def ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Works as `map` does, in threads that stay a few items ahead. `Executor.map` would hold every result at once."""
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
