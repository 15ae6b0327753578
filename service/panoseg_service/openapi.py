"""The parts of the OpenAPI schema that FastAPI cannot see in the routes' signatures."""

from typing import Any

from fastapi import FastAPI

from panoseg.outputs.schema import Reply
from panoseg_service.auth import OPEN_ROUTES
from panoseg_service.form import form_schema
from panoseg_service.problems import MEDIA_TYPE, Problem

_MEANINGS = {
    400: "The body is not a well-formed form.",
    401: "The API key is missing or wrong.",
    408: "The upload stalled, or was too slow.",
    413: "A file or the whole request is past a limit.",
    422: "A field cannot be used.",
    429: "The queue or the memory for uploads is full.",
    500: "The model failed on this panorama.",
    503: "The service is loading, draining, out of memory or lost.",
}
_TEXT = {"type": "string"}
# Not taken from `FORMATS`, whose import would hold up the opening of the port. A test keeps them in step.
_FILE_TYPES = (
    "image/png",
    "image/jpeg",
    "image/svg+xml",
    "image/vnd.dxf",
    "application/xml",
    "application/octet-stream",
)
_LABEL_STUDIO = {"title": "Label Studio tasks", "type": "array"}
_COCO = {"title": "COCO", "type": "object", "required": ["images", "annotations", "categories"]}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    retry = {"headers": {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}}
    return {
        status: {"description": _MEANINGS[status], "content": content, **(retry if status in (429, 503) else {})}
        for status in statuses
    }


SEGMENT_RESPONSES = problems(400, 408, 413, 422, 429, 500, 503) | {
    200: {
        "description": "The result, in the `format` that was asked for.",
        "model": Reply,
        "content": {media_type: {} for media_type in _FILE_TYPES},
        "headers": {
            "Panoseg-Warnings": {"description": "The warnings, if any, as a JSON list.", "schema": _TEXT},
            "Server-Timing": {"description": "Milliseconds in each stage.", "schema": _TEXT},
            "X-Request-ID": {"description": "Finds the request in the server's log.", "schema": _TEXT},
        },
    }
}


def complete_schema(app: FastAPI, secured: bool) -> None:
    schema = app.openapi()  # FastAPI keeps this dict and serves it
    schema["components"]["schemas"] |= {"Problem": Problem.model_json_schema(), "SegmentForm": form_schema()}
    segment = schema["paths"]["/segment"]["post"]
    form = {"schema": {"$ref": "#/components/schemas/SegmentForm"}}
    segment["requestBody"] = {"required": True, "content": {"multipart/form-data": form}}
    as_json = segment["responses"]["200"]["content"]["application/json"]
    as_json["schema"] = {"anyOf": [as_json["schema"], _COCO, _LABEL_STUDIO]}
    if secured:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path in schema["paths"].keys() - OPEN_ROUTES:
            for operation in schema["paths"][path].values():
                operation["security"] = [{"key": []}]
                operation["responses"]["401"] = problems(401)[401]
