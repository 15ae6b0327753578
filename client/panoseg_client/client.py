"""The blocking client."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, Literal, Self, Unpack, overload

import httpx

from panoseg_client.connection import DEFAULT_PATIENCE, DEFAULT_TIMEOUT, DEFAULT_URL, httpx_options
from panoseg_client.errors import PanosegError
from panoseg_client.outcomes import Failure, File, Outcome, failure_of, file_from, parsed, result_from
from panoseg_client.replies import Models, Segmentation
from panoseg_client.retries import Retries
from panoseg_client.uploads import FileFormat, Format, Item, Options, Panorama, Source, form, snapshots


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
        return parsed(self.render("json", rgb, depth, normals, **options))

    def render(
        self,
        format: Format,
        rgb: Source,
        depth: Source | None = None,
        normals: Source | None = None,
        **options: Unpack[Options],
    ) -> File:
        """The result as a file in one of the server's formats."""
        arguments = form(Panorama(rgb, depth, normals), format, options)
        return file_from(self._request("POST", "/segment", **arguments), rgb)

    @overload
    def segment_many(
        self,
        panoramas: Iterable[Item],
        *,
        format: Literal["json"] = "json",
        concurrency: int = 8,
        ordered: bool = True,
        **options: Unpack[Options],
    ) -> Iterator[Segmentation | Failure]: ...

    @overload
    def segment_many(
        self,
        panoramas: Iterable[Item],
        *,
        format: FileFormat,
        concurrency: int = 8,
        ordered: bool = True,
        **options: Unpack[Options],
    ) -> Iterator[File | Failure]: ...

    def segment_many(
        self,
        panoramas: Iterable[Item],
        *,
        format: Format = "json",
        concurrency: int = 8,
        ordered: bool = True,
        **options: Unpack[Options],
    ) -> Iterator[Outcome]:
        """Yield one outcome for each panorama, with at most `concurrency` in progress or in memory.

        They come in order, or as they finish if `ordered` is false. One that fails yields its `InputError`,
        `ServerError` or `UnreachableError`, and the rest go on. Other errors are raised.
        """

        def attempt(item: Item, panorama: Panorama) -> Outcome:
            try:
                return result_from(self._request("POST", "/segment", **form(panorama, format, options)), format, item)
            except PanosegError as error:
                return failure_of(error, item)

        def take() -> Outcome:
            done, _ = wait(pending[:1] if ordered else pending, return_when=FIRST_COMPLETED)
            pending.remove(first := done.pop())
            return first.result()

        pending: list[Future[Outcome]] = []
        for item, panorama in snapshots(panoramas):
            pending.append(_in_background(partial(attempt, item, panorama)))
            if len(pending) >= concurrency:
                yield take()
        while pending:
            yield take()

    def models(self) -> Models:
        """The server's models, with their classes. Like every call, it waits for a server that is loading."""
        return Models.parse(self._request("GET", "/models").content)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        retries = Retries(self._patience)
        while True:
            try:
                response = self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                time.sleep(retries.after_failure(error))
                continue
            if response.is_success:
                return response
            time.sleep(retries.after_refusal(response))


def _in_background(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Not an executor, which would hold up Ctrl-C until each request had finished or run out of patience."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
