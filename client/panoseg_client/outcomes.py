"""What a request ends in: a result or an error, each of which knows its source and its request id."""

import json

import httpx

from panoseg_client.errors import InputError, PanosegError, ServerError, UnreachableError
from panoseg_client.replies import Segmentation
from panoseg_client.uploads import Format, Item

Failure = InputError | ServerError | UnreachableError
"""The errors that may concern one panorama only. The others would meet every request, so `segment_many` raises them."""


class File(bytes):
    """A result in one of the server's formats."""

    source: Item
    request_id: str | None
    warnings: list[str]


Outcome = Segmentation | File | Failure


def file_from(response: httpx.Response, source: Item) -> File:
    file = File(response.content)
    file.source, file.request_id = source, response.headers.get("x-request-id")
    file.warnings = json.loads(response.headers.get("panoseg-warnings", "[]"))
    return file


def parsed(file: File) -> Segmentation:
    result = Segmentation.parse(file)
    result._source, result._request_id = file.source, file.request_id
    return result


def result_from(response: httpx.Response, format: Format, source: Item) -> Segmentation | File:
    file = file_from(response, source)
    return parsed(file) if format == "json" else file


def failure_of(error: PanosegError, source: Item) -> Failure:
    """The error as one panorama's outcome. Raises it if it is not one panorama's."""
    error.source = source
    if not isinstance(error, Failure):
        raise error
    return error
