"""Middleware that asks for the API key before any of a request's body is read."""

import base64
import hmac
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from panoseg_service.observation import route_of
from panoseg_service.problems import problem_response

OPEN_ROUTES = {"/", "/health", "/health/live"}
DOCS_ASSETS = "/swagger-ui"
_OPEN_FOLDERS = ("/viewer/", f"{DOCS_ASSETS}/")
# A browser's address bar cannot send a bearer token, so these two also take the key as a Basic password. No other
# route may: browsers attach a remembered password to requests that other sites make.
_BROWSED_ROUTES = {"/docs", "/openapi.json"}


class RequireKey:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app = app
        self.key = key.strip().encode()  # a key read from a file often ends in a newline, which no header can

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (route := route_of(scope)) in OPEN_ROUTES or route.startswith(_OPEN_FOLDERS):
            return await self.app(scope, receive, send)
        browsed = route in _BROWSED_ROUTES
        offered = _offered_key(Headers(scope=scope).get("authorization", ""), allow_basic=browsed)
        if offered and hmac.compare_digest(offered, self.key):
            return await self.app(scope, receive, send)
        refusal = HTTPException(
            401,
            "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.",
            {"WWW-Authenticate": 'Basic realm="panoseg", charset="UTF-8"' if browsed else "Bearer"},
        )
        return await problem_response(refusal)(scope, receive, send)


def _offered_key(authorization: str, allow_basic: bool) -> bytes:
    scheme, _, credentials = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic" and allow_basic:
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return b""
