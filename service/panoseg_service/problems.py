"""Every error leaves as RFC 9457 `application/problem+json`."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from panoseg.errors import InputError, InputTooLargeError, PanosegError
from panoseg_service.batcher import StoppedError
from panoseg_service.logs import request_id

MEDIA_TYPE = "application/problem+json"
CLIENT_LEFT = 499  # nginx's code. It reaches only the log and the metrics.


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
    field: str | None = Field(description="The form field at fault, if one is.")
    request_id: str = Field(description="Finds the request in the server's log.")


def retry_later(status: int, detail: str, seconds: int) -> HTTPException:
    return HTTPException(status, detail, {"Retry-After": str(seconds)})


def client_left() -> HTTPException:
    return HTTPException(CLIENT_LEFT, "The client closed the connection.")


def problem_response(error: Exception) -> Response:
    field = headers = None
    match error:
        case StoppedError():
            return problem_response(retry_later(503, "The server's worker has stopped. Try again shortly.", 2))
        case InputError():
            status, detail, field = 413 if isinstance(error, InputTooLargeError) else 422, str(error), error.field
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case PanosegError():
            status, detail = 500, str(error)
        case _:
            status, detail = 500, "The server failed. Its log gives the cause under this request's id."
    title = "Client Closed Request" if status == CLIENT_LEFT else HTTPStatus(status).phrase
    problem = Problem(title=title, status=status, detail=detail, field=field, request_id=request_id.get())
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def answer_errors_with_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in (HTTPException, PanosegError, StoppedError):
        app.add_exception_handler(kind, handle)
