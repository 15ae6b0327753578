"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from typing import Any, Literal, Self, Unpack, overload

import httpx

from panoseg_client.connection import DEFAULT_PATIENCE, DEFAULT_TIMEOUT, DEFAULT_URL, httpx_options
from panoseg_client.errors import PanosegError
from panoseg_client.outcomes import Failure, File, Outcome, failure_of, file_from, parsed, result_from
from panoseg_client.replies import Models, Segmentation
from panoseg_client.retries import Retries
from panoseg_client.uploads import FileFormat, Format, Item, Options, Panorama, Source, form, snapshots


class AsyncClient:
    """`Client`, for asyncio. Cancelling a call closes its connection, and the server then drops the work."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        patience: float = DEFAULT_PATIENCE,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._http = httpx.AsyncClient(transport=transport, **httpx_options(url, api_key, timeout))
        self._patience = patience

    async def segment(
        self, rgb: Source, depth: Source | None = None, normals: Source | None = None, **options: Unpack[Options]
    ) -> Segmentation:
        return parsed(await self.render("json", rgb, depth, normals, **options))

    async def render(
        self,
        format: Format,
        rgb: Source,
        depth: Source | None = None,
        normals: Source | None = None,
        **options: Unpack[Options],
    ) -> File:
        arguments = await asyncio.to_thread(form, Panorama(rgb, depth, normals), format, options)
        return file_from(await self._request("POST", "/segment", **arguments), rgb)

    @overload
    def segment_many(
        self,
        panoramas: Iterable[Item],
        *,
        format: Literal["json"] = "json",
        concurrency: int = 8,
        ordered: bool = True,
        **options: Unpack[Options],
    ) -> AsyncGenerator[Segmentation | Failure]: ...

    @overload
    def segment_many(
        self,
        panoramas: Iterable[Item],
        *,
        format: FileFormat,
        concurrency: int = 8,
        ordered: bool = True,
        **options: Unpack[Options],
    ) -> AsyncGenerator[File | Failure]: ...

    async def segment_many(
        self,
        panoramas: Iterable[Item],
        *,
        format: Format = "json",
        concurrency: int = 8,
        ordered: bool = True,
        **options: Unpack[Options],
    ) -> AsyncGenerator[Outcome]:
        async def attempt(item: Item, panorama: Panorama) -> Outcome:
            try:
                arguments = await asyncio.to_thread(form, panorama, format, options)
                return result_from(await self._request("POST", "/segment", **arguments), format, item)
            except PanosegError as error:
                return failure_of(error, item)

        async def take() -> Outcome:
            done, _ = await asyncio.wait(pending[:1] if ordered else pending, return_when=asyncio.FIRST_COMPLETED)
            pending.remove(first := done.pop())
            return first.result()

        pending: list[asyncio.Task[Outcome]] = []
        try:
            for item, panorama in snapshots(panoramas):
                pending.append(asyncio.create_task(attempt(item, panorama)))
                if len(pending) >= concurrency:
                    yield await take()
            while pending:
                yield await take()
        finally:
            for task in pending:
                task.cancel()
            await asyncio.gather(*pending, return_exceptions=True)

    async def models(self) -> Models:
        return Models.parse((await self._request("GET", "/models")).content)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        retries = Retries(self._patience)
        while True:
            try:
                response = await self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                await asyncio.sleep(retries.after_failure(error))
                continue
            if response.is_success:
                return response
            await asyncio.sleep(retries.after_refusal(response))
