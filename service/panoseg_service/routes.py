"""The HTTP API."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from panoseg.outputs.palette import class_colors
from panoseg_service.form import read_form
from panoseg_service.openapi import SEGMENT_RESPONSES, problems
from panoseg_service.problems import client_left
from panoseg_service.schemas import Health, Liveness, ModelClass, ModelInfo, Models
from panoseg_service.service import Service

router = APIRouter(generate_unique_id_function=lambda route: route.name)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]


@router.post("/segment", responses=SEGMENT_RESPONSES)
async def segment(request: Request, service: CurrentService) -> Response:
    """Label every pixel of a panorama."""
    form = await read_form(request)
    work = asyncio.ensure_future(service.segment(form))
    departure = asyncio.ensure_future(request.receive())  # the body is read, so the only message left is a disconnect
    try:
        await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise client_left()
        return work.result()
    finally:
        work.cancel()
        departure.cancel()
        del work  # its error refers to this frame: a cycle that would keep the uploads until the next collection


@router.get("/models", responses=problems(503))
async def models(service: CurrentService) -> Models:
    """The loaded models, with their classes, colours and licences."""
    service.admission.require_ready()
    infos = [
        ModelInfo(
            name=name,
            licence=segmenter.licence,
            modalities=list(segmenter.modalities),
            classes=[
                ModelClass(id=index, name=label, color=color)
                for index, (label, color) in enumerate(
                    zip(segmenter.classes, class_colors(segmenter.classes), strict=True)
                )
            ],
        )
        for name, segmenter in service.worker.segmenters.items()
    ]
    return Models(default=infos[0].name, refine=service.settings.refine, models=infos)


@router.get("/health", responses={503: {"model": Health, "description": "Loading, draining or lost."}})
async def health(service: CurrentService, response: Response) -> Health:
    """Whether the service is ready to segment."""
    status, segmenters = service.admission.status, service.worker.segmenters
    if status != "ready":
        response.status_code = 503
    if not segmenters:
        return Health(status=status)
    default = next(iter(segmenters.values()))
    return Health(
        status=status,
        device=default.device,
        backend=default.backend,
        precision=default.precision,
        models=list(segmenters),
    )


@router.get("/health/live", responses={503: {"model": Liveness, "description": "The worker or its GPU is lost."}})
async def live(service: CurrentService, response: Response) -> Liveness:
    """Whether the process can still serve. Restart it if not."""
    if service.worker.is_alive():
        return Liveness(status="alive")
    response.status_code = 503
    return Liveness(status="lost")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: CurrentService) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
