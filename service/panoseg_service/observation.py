"""Middleware that gives each request an id, a log line and its counts."""

import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from panoseg_service.logs import logger, request_id
from panoseg_service.metrics import Metrics
from panoseg_service.problems import CLIENT_LEFT, problem_response

_PLAIN_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_PROBES = {"/health", "/health/live", "/metrics"}
_ROUTES = {"/segment", "/models", *_PROBES}


def route_of(scope: Scope) -> str:
    """The request's path, less the prefix under which a proxy such as Ray Serve mounts the app."""
    return str(scope["path"]).removeprefix(scope.get("root_path", "")) or "/"


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        token = request_id.set(offered if _PLAIN_ID.fullmatch(offered) else uuid.uuid4().hex)
        route, started, status = route_of(scope), time.perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(
                    {"X-Request-ID": request_id.get(), "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception as error:
            logger.exception("A request failed.")
            if status is None:
                await problem_response(error)(scope, receive, send_with_id)
        finally:
            self._record(scope["method"], route, status or CLIENT_LEFT, time.perf_counter() - started)
            request_id.reset(token)

    def _record(self, method: str, route: str, status: int, seconds: float) -> None:
        label = route if route in _ROUTES else "other"  # made-up paths must not grow the metrics
        self.metrics.requests.labels(label, status).inc()
        if status == 200:
            self.metrics.request_seconds.labels(label).observe(seconds)
        if route not in _PROBES or status == 401:
            fields = {"method": method, "path": route, "status": status, "ms": round(seconds * 1000)}
            logger.info("request", extra={"fields": fields})
