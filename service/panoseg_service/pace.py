"""The least speed at which a client must send its upload and take its reply, so that none holds a place for ever."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

STALL_SECONDS = 30.0
SLOWEST_BYTES_A_SECOND = 5000


class Pace:
    """An allowance of time for one transfer. Waiting spends it, and bytes earn it back, up to `STALL_SECONDS`."""

    def __init__(self, draining: Callable[[], bool]) -> None:
        self._draining = draining
        self._allowance = STALL_SECONDS

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the allowance runs out."""
        started = time.monotonic()
        async with asyncio.timeout(self._allowance):
            yield
        self._allowance -= time.monotonic() - started

    def moved(self, size: int) -> None:
        if not self._draining():  # A server that is stopping does not wait for a long transfer.
            self._allowance = min(STALL_SECONDS, self._allowance + size / SLOWEST_BYTES_A_SECOND)
