"""Messages, and long loops with their progress bars. Under `torchrun`, only the first process speaks."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
R = TypeVar("R")
MOST_THREADS = 8

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=os.environ.get("RANK", "0") != "0")


def progress(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    return track(items, title, total, console=console, transient=True, disable=not console.is_terminal)


def ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, in threads that stay a few items ahead of the consumer. `Executor.map` would hold every result."""
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
