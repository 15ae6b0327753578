"""Everything that the client raises on purpose."""

import httpx


class PanosegError(Exception):
    """The base of the tree. `status` and `request_id` are None where no server answered."""

    def __init__(
        self, message: str, field: str | None = None, status: int | None = None, request_id: str | None = None
    ) -> None:
        super().__init__(message)
        self.field = field
        self.status = status
        self.request_id = request_id
        self.source: object = None
        """In `segment_many`, the item that failed."""


class InputError(PanosegError):
    """An upload or option cannot be used. `field` names it."""


class InputTooLargeError(InputError):
    """An upload is past one of the server's limits."""


class AuthenticationError(PanosegError):
    """The API key is missing or wrong."""


class BusyError(PanosegError):
    """The server was still full, loading or shutting down when the client's patience ran out."""


class ServerError(PanosegError):
    """The server failed on this request."""


class UnreachableError(PanosegError):
    """No panoseg server answered: the URL is wrong, or the connection failed or timed out."""


_BY_STATUS = {
    400: InputError,
    401: AuthenticationError,
    413: InputTooLargeError,
    422: InputError,
    429: BusyError,
    500: ServerError,
    503: BusyError,
}


def is_problem(response: httpx.Response) -> bool:
    """Whether an error is the service's own, and not that of a proxy in front of it."""
    return bool(response.headers.get("content-type") == "application/problem+json")


def error_from(response: httpx.Response) -> PanosegError:
    problem = response.json() if is_problem(response) else {}
    detail = problem.get("detail", response.reason_phrase)
    kind = _BY_STATUS.get(response.status_code, UnreachableError)
    if not problem or kind is UnreachableError:
        detail = f"{response.url.copy_with(userinfo=b'')} answered {response.status_code}: {detail}"
    return kind(detail, problem.get("field"), response.status_code, response.headers.get("x-request-id"))
