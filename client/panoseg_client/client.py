"""The blocking client."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Self, Unpack

import httpx

from panoseg_client.connection import DEFAULT_PATIENCE, DEFAULT_TIMEOUT, DEFAULT_URL, httpx_options
from panoseg_client.errors import InputError, ServerError
from panoseg_client.replies import Models, Outcome, Segmentation
from panoseg_client.retries import Retries
from panoseg_client.uploads import Format, Options, Panorama, Source, form, snapshots


class Client:
    """Safe to share between threads.

    `timeout` is the seconds to wait for the reply to an accepted request, and `patience` the seconds to go on
    retrying one that a busy server refuses. `api_key` defaults to PANOSEG_API_KEY.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        patience: float = DEFAULT_PATIENCE,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._http = httpx.Client(transport=transport, **httpx_options(url, api_key, timeout))
        self._patience = patience

    def segment(
        self, rgb: Source, depth: Source | None = None, normals: Source | None = None, **options: Unpack[Options]
    ) -> Segmentation:
        """Label every pixel of a panorama."""
        return Segmentation.parse(self.render("json", rgb, depth, normals, **options))

    def render(
        self,
        format: Format,
        rgb: Source,
        depth: Source | None = None,
        normals: Source | None = None,
        **options: Unpack[Options],
    ) -> bytes:
        """The result as a file in one of the server's formats."""
        return self._request("POST", "/segment", **form(Panorama(rgb, depth, normals), format, options))

    def segment_many(
        self, panoramas: Iterable[Panorama | Source], *, concurrency: int = 8, **options: Unpack[Options]
    ) -> Iterator[Outcome]:
        """Yield one outcome for each panorama, in order, with at most `concurrency` in progress or in memory.

        One that fails yields its `InputError` or `ServerError`, and the rest go on. Other errors are raised.
        """

        def attempt(panorama: Panorama, outcome: Future[Outcome]) -> None:
            try:
                outcome.set_result(self.segment(**vars(panorama), **options))
            except (InputError, ServerError) as error:
                outcome.set_result(error)
            except Exception as error:
                outcome.set_exception(error)

        pending: deque[Future[Outcome]] = deque()
        for panorama in snapshots(panoramas):
            pending.append(Future())
            # Not an executor, which would hold up Ctrl-C until each request had finished or run out of patience.
            threading.Thread(target=attempt, args=(panorama, pending[-1]), daemon=True).start()
            if len(pending) >= concurrency:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def models(self) -> Models:
        """The server's models, with their classes. Like every call, it waits for a server that is loading."""
        return Models.parse(self._request("GET", "/models"))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _request(self, method: str, path: str, **arguments: Any) -> bytes:
        retries = Retries(self._patience)
        while True:
            try:
                response = self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                time.sleep(retries.after_failure(error))
                continue
            if response.is_success:
                return response.content
            time.sleep(retries.after_refusal(response))
