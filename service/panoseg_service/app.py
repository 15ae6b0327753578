"""Assemble the ASGI app. `panoseg serve` and Ray Serve run the same one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

import panoseg
from panoseg_service.admission import Admit
from panoseg_service.auth import DOCS_ASSETS, RequireKey
from panoseg_service.observation import Observe
from panoseg_service.openapi import complete_schema
from panoseg_service.problems import answer_errors_with_problems
from panoseg_service.routes import router
from panoseg_service.service import Service

_VIEWER = Path(__file__).parent / "viewer"
_BUNDLED = Path(panoseg.__file__).parent / "bundled"
_FILES = {
    "/": _VIEWER / "index.html",
    "/viewer/sample.jpg": _BUNDLED / "sample.jpg",
    "/viewer/sample_depth.png": _BUNDLED / "sample_depth.png",
}
_OWN_ORIGIN_ONLY = {"Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:"}


def create_app(service: Service) -> FastAPI:
    """The app over a service whose worker the caller has started."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    settings = service.settings
    app = FastAPIOffline(
        title="panoseg", version=version("panoseg"), lifespan=lifespan, redoc_url=None, static_url=DOCS_ASSETS
    )
    app.state.service = service
    app.include_router(router)
    for route, path in _FILES.items():
        _serve_file(app, route, path)
    app.mount("/viewer", StaticFiles(directory=_VIEWER))
    answer_errors_with_problems(app)
    complete_schema(app, secured=settings.api_key is not None)

    # A request meets these last to first.
    app.add_middleware(Admit, admission=service.admission)
    if settings.api_key is not None:
        app.add_middleware(RequireKey, key=settings.api_key.get_secret_value())
    app.add_middleware(Observe, metrics=service.metrics)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "X-Request-ID"],
        expose_headers=["Content-Disposition", "Panoseg-Warnings", "Retry-After", "Server-Timing", "X-Request-ID"],
    )
    return app


def _serve_file(app: FastAPI, route: str, path: Path) -> None:
    app.add_route(
        route, lambda request: FileResponse(path, headers=_OWN_ORIGIN_ONLY), methods=["GET"], include_in_schema=False
    )
