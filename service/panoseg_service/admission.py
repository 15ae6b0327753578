"""The bounds on what the service takes on: how many requests, how many bytes of uploads, and for how long."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from panoseg_service.logs import logger
from panoseg_service.memory import MEGABYTE
from panoseg_service.metrics import Metrics
from panoseg_service.observation import route_of
from panoseg_service.pace import SLOWEST_BYTES_A_SECOND, Pace
from panoseg_service.problems import client_left, problem_response, retry_later
from panoseg_service.settings import Settings
from panoseg_service.worker import Worker

Status = Literal["loading", "ready", "draining", "lost"]

_PIECE_BYTES = 2**16
_NOT_READY = {
    "loading": "The models are still loading. Try again shortly.",
    "draining": "The server is shutting down. Try again shortly.",
    "lost": "The server has lost its device and needs a restart.",
}


class Admission:
    """Used from the event loop only."""

    def __init__(self, settings: Settings, worker: Worker, metrics: Metrics) -> None:
        self.worker = worker
        self.max_requests = settings.max_queue
        self.max_buffered = settings.max_buffered_megabytes * MEGABYTE
        # A photo, its depth and its normals, and a megabyte for the rest of the form.
        self.max_body = min((3 * settings.max_megabytes + 1) * MEGABYTE, self.max_buffered)
        self.requests = 0
        self.buffered = 0
        self.draining = False
        metrics.queue_depth.set_function(lambda: self.requests)
        metrics.buffered_bytes.set_function(lambda: self.buffered)

    @property
    def status(self) -> Status:
        if not self.worker.is_alive():
            return "lost"
        if self.draining:
            return "draining"
        return "ready" if self.worker.segmenters else "loading"

    def require_ready(self) -> None:
        if (status := self.status) != "ready":
            raise retry_later(503, _NOT_READY[status], 2)

    @contextmanager
    def place(self, receive: Receive, declared_bytes: int) -> Iterator[Receive]:
        """Hold a place in the queue. Gives a `receive` that counts the body as it arrives."""
        self._require_room(body=declared_bytes, more=declared_bytes)
        self.require_ready()
        if self.requests >= self.max_requests:
            raise self._busy(f"The queue is full ({self.max_requests} requests).")
        received, uploading, pace = 0, True, Pace(lambda: self.draining)

        async def counted_receive() -> Message:
            nonlocal received, uploading
            if not uploading:
                return await receive()
            try:
                async with pace.waiting():
                    message = await receive()
            except TimeoutError:
                self.require_ready()
                detail = f"The upload stalled, or was slower than {SLOWEST_BYTES_A_SECOND // 1000} kB/s. Send it again."
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            if message["type"] == "http.disconnect":
                raise client_left()
            size, uploading = len(message.get("body", b"")), message.get("more_body", False)
            self._require_room(body=received + size, more=size)
            pace.moved(size)
            received += size
            self.buffered += size
            return message

        self.requests += 1
        try:
            yield counted_receive
        finally:
            self.requests -= 1
            self.buffered -= received

    def paced(self, send: Send) -> Send:
        """Send a reply in pieces. In one piece it would wait in the socket's buffer, where no limit counts it."""
        pace = Pace(lambda: self.draining)

        async def paced_send(message: Message) -> None:
            for piece in _in_pieces(message):
                async with pace.waiting():
                    await send(piece)
                pace.moved(len(piece.get("body", b"")))

        return paced_send

    def _require_room(self, body: int, more: int) -> None:
        if body > self.max_body:
            raise HTTPException(413, f"The request is over the limit of {self.max_body // MEGABYTE} MB. Send less.")
        if self.buffered + more > self.max_buffered:
            raise self._busy("Other uploads fill the server's memory.")

    def _busy(self, cause: str) -> HTTPException:
        seconds = max(1, math.ceil(self.worker.batch_seconds))  # room appears as each batch ends
        return retry_later(429, f"{cause} Try again in {seconds} s.", seconds)


def _in_pieces(message: Message) -> Iterator[Message]:
    body = message.get("body", b"")
    for start in range(0, len(body), _PIECE_BYTES):
        yield {**message, "body": body[start : start + _PIECE_BYTES], "more_body": True}
    yield {**message, "body": b""} if body else message


class Admit:
    """Middleware, so that a refusal comes before the upload is read."""

    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self.app = app
        self.admission = admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"], route_of(scope)) != ("POST", "/segment"):
            return await self.app(scope, receive, send)
        try:
            with self.admission.place(receive, int(Headers(scope=scope).get("content-length", 0))) as counted_receive:
                await self.app(scope, counted_receive, self.admission.paced(send))
        except TimeoutError:  # The reply is unfinished, so the server closes the connection.
            logger.warning("A client was too slow to take its reply.")
        except HTTPException as refusal:
            await problem_response(refusal)(scope, receive, send)
