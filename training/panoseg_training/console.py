"""Messages and progress bars. Under `torchrun`, only the first process speaks."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
R = TypeVar("R")

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=os.environ.get("RANK", "0") != "0")


def progress(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    return track(items, title, total, console=console, transient=True, disable=not console.is_terminal)


def in_threads(work: Callable[[T], R], items: Sequence[T], title: str, threads: int) -> list[R]:
    with ThreadPoolExecutor(threads) as pool:
        return list(progress(pool.map(work, items), title, len(items)))
