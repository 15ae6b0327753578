"""The multipart form of `POST /segment`: the files, and a text field for each of the request's `Options`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from panoseg.errors import InputError
from panoseg.options import Options

_FILES = {
    "rgb": "The equirectangular photo.",
    "depth": "Distance along each ray, at any resolution.",
    "normals": "Surface normals. Used only together with depth.",
}
_NO_PHOTO = "is required. Send a multipart form, as in `curl -F rgb=@photo.jpg`."


@dataclass(frozen=True)
class Form:
    files: dict[str, bytes]
    """The photo as `rgb`, and `depth` and `normals` if they were sent."""
    filename: str
    """The photo's, as it was sent."""
    options: Options


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # An upload never spills to a temporary file. `Admission` bounds the memory that they hold.


async def read_form(request: Request) -> Form:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise InputError("rgb", _NO_PHOTO)
    try:
        parts = await _InMemoryParser(request.headers, request.stream(), max_files=8, max_fields=64).parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from None
    try:
        for field, count in Counter(field for field, _ in parts.multi_items()).items():
            if field not in _FILES and field not in Options.model_fields:
                raise InputError(field, "is not a field of this request. /docs lists them.")
            if count > 1:
                raise InputError(field, f"was sent {count} times. Send one panorama a request, and each field once.")
        given = {field: value for field, value in parts.items() if not _is_blank(value)}
        files = {field: _as_file(field, given.pop(field)) for field in _FILES if field in given}
        if "rgb" not in files:
            raise InputError("rgb", _NO_PHOTO)
        options = Options.of(**given)
        return Form({field: await file.read() for field, file in files.items()}, files["rgb"].filename or "", options)
    finally:
        await parts.close()


def form_schema() -> dict[str, Any]:
    """The form, for OpenAPI."""
    properties: dict[str, Any] = {
        field: {"type": "string", "format": "binary", "description": meaning} for field, meaning in _FILES.items()
    }
    for field, schema in Options.model_json_schema()["properties"].items():
        if schema["default"] is None:
            # A form has no null, and a list is one text with commas in it. Without a blank example, Swagger UI would
            # send one of its own.
            kind = schema["anyOf"][0]
            kind = {"type": "string"} if kind["type"] == "array" else kind
            schema = kind | {"description": schema["description"], "example": ""}
        properties[field] = schema
    return {"type": "object", "properties": properties, "required": ["rgb"], "additionalProperties": False}


def _is_blank(value: UploadFile | str) -> bool:
    """A browser sends an input that was left alone as empty text, or as an empty file with no name."""
    return not value if isinstance(value, str) else not value.filename and not value.size


def _as_file(field: str, value: UploadFile | str) -> UploadFile:
    if isinstance(value, str):
        raise InputError(field, "is text, not a file. With curl, put @ before the file's name.")
    return value
