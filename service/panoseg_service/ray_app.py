"""The same app on Ray Serve, one replica a GPU: `serve run panoseg_service.ray_app:build max_replicas=4`."""

import asyncio

from fastapi import FastAPI
from pydantic import BaseModel, PositiveInt
from ray import serve
from ray.serve.config import BackpressureConfig

from panoseg_service.app import create_app
from panoseg_service.logs import log_as_json, logger
from panoseg_service.service import Service
from panoseg_service.settings import Settings


class Scale(BaseModel, extra="forbid"):
    min_replicas: PositiveInt = 1
    max_replicas: PositiveInt = 8
    cpus: PositiveInt = 2  # for each replica


class Replica:
    def __init__(self, settings: Settings) -> None:
        log_as_json(logger)
        self.service = Service(settings)

    async def __serve_build_asgi_app__(self) -> FastAPI:
        """The app factory of `serve.ingress`. Ray routes to a replica once this returns, so it waits for the models."""
        worker = self.service.worker
        worker.start()
        while worker.is_alive() and not worker.segmenters:
            await asyncio.sleep(0.1)
        if worker.load_error:
            raise worker.load_error
        return create_app(self.service)

    async def check_health(self) -> None:
        if not self.service.worker.is_alive():
            raise RuntimeError("The worker or its GPU is lost.")


def build(scale: Scale) -> serve.Application:
    """Read `PANOSEG_*` here and hand it to the replicas, so that none can start without the API key."""
    settings = Settings()
    if settings.device == "auto":  # a replica that holds a GPU must not fall back to its CPU
        settings = settings.model_copy(update={"device": "cuda"})
    deployment = serve.deployment(
        name="panoseg",
        ray_actor_options={"num_cpus": scale.cpus, "num_gpus": int(settings.device != "cpu")},
        # Ray's default of 5 would starve the batches. A replica takes as many as its own queue holds.
        max_ongoing_requests=settings.max_queue,
        max_queued_requests=settings.max_queue,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        autoscaling_config={
            "min_replicas": scale.min_replicas,
            "max_replicas": scale.max_replicas,
            "target_ongoing_requests": settings.max_queue / 2,
        },
        graceful_shutdown_timeout_s=1800,
    )
    return deployment(serve.ingress()(Replica)).bind(settings)
