"""When to try again. Segmenting changes nothing on the server, so any request is safe to repeat."""

import random
import time

import httpx

from panoseg_client.errors import BusyError, PanosegError, UnreachableError, error_from, is_problem

# Few, so that a wrong URL fails within seconds.
_AFTER_FAULT_SECONDS = (0.25, 1.0, 2.0)
_PROXY_FAULTS = (500, 502, 504)  # Ray Serve's proxy answers 500 for a replica that died in mid-request


class Retries:
    """One request's attempts. Each method gives the seconds to wait before the next, or raises."""

    def __init__(self, patience: float) -> None:
        self._deadline = time.monotonic() + patience
        self._after_fault = iter(_AFTER_FAULT_SECONDS)

    def after_refusal(self, response: httpx.Response) -> float:
        error = error_from(response)
        if isinstance(error, BusyError):
            asked = response.headers.get("retry-after", "")
            return self._within_patience(int(asked) if asked.isdecimal() else 1, error)
        if response.status_code == 408 or (response.status_code in _PROXY_FAULTS and not is_problem(response)):
            return self._count_fault(error)
        raise error

    def after_failure(self, cause: httpx.TransportError) -> float:
        url = cause.request.url.copy_with(userinfo=b"")
        error = UnreachableError(f"No answer from {url}: {str(cause) or type(cause).__name__}")
        if isinstance(cause, httpx.ReadTimeout | httpx.UnsupportedProtocol):
            raise error
        return self._count_fault(error)

    def _count_fault(self, error: PanosegError) -> float:
        if (seconds := next(self._after_fault, None)) is None:
            raise error
        return self._within_patience(seconds, error)

    def _within_patience(self, seconds: float, error: PanosegError) -> float:
        if time.monotonic() + seconds > self._deadline:
            raise error
        return seconds * random.uniform(1, 1.5)  # so that clients refused together do not return together
