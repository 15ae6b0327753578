"""The asyncio client."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from typing import Any, Self, Unpack

import httpx

from panoseg_client.connection import DEFAULT_PATIENCE, DEFAULT_TIMEOUT, DEFAULT_URL, httpx_options
from panoseg_client.errors import InputError, ServerError
from panoseg_client.replies import Models, Outcome, Segmentation
from panoseg_client.retries import Retries
from panoseg_client.uploads import Format, Options, Panorama, Source, form, snapshots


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
        return Segmentation.parse(await self.render("json", rgb, depth, normals, **options))

    async def render(
        self,
        format: Format,
        rgb: Source,
        depth: Source | None = None,
        normals: Source | None = None,
        **options: Unpack[Options],
    ) -> bytes:
        arguments = await asyncio.to_thread(form, Panorama(rgb, depth, normals), format, options)
        return await self._request("POST", "/segment", **arguments)

    async def segment_many(
        self, panoramas: Iterable[Panorama | Source], *, concurrency: int = 8, **options: Unpack[Options]
    ) -> AsyncGenerator[Outcome, None]:
        async def attempt(panorama: Panorama) -> Outcome:
            try:
                return await self.segment(**vars(panorama), **options)
            except (InputError, ServerError) as error:
                return error

        pending: deque[asyncio.Task[Outcome]] = deque()
        try:
            for panorama in snapshots(panoramas):
                pending.append(asyncio.create_task(attempt(panorama)))
                if len(pending) >= concurrency:
                    yield await pending.popleft()
            while pending:
                yield await pending.popleft()
        finally:
            for task in pending:
                task.cancel()
            await asyncio.gather(*pending, return_exceptions=True)

    async def models(self) -> Models:
        return Models.parse(await self._request("GET", "/models"))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _request(self, method: str, path: str, **arguments: Any) -> bytes:
        retries = Retries(self._patience)
        while True:
            try:
                response = await self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                await asyncio.sleep(retries.after_failure(error))
                continue
            if response.is_success:
                return response.content
            await asyncio.sleep(retries.after_refusal(response))
