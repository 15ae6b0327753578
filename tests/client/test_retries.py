"""The client against scripted replies."""

import asyncio
import itertools
import time

import httpx
import pytest

from panoseg_client import AsyncClient, BusyError, Client, ServerError, UnreachableError

OK = httpx.Response(200, content=b"done")


def problem(status, retry_after=0):
    headers = {"content-type": "application/problem+json", "retry-after": str(retry_after)}
    return httpx.Response(status, headers=headers, json={"detail": "the cause"})


@pytest.fixture(params=["sync", "async"])
def send(request, monkeypatch):
    """Sends one request to a script of replies. `send.waits` collects the pauses, which take no time."""

    def send(*script, **options):
        replies = iter(script)

        def answer(request):
            assert b"the photo" in request.content
            if isinstance(reply := next(replies), Exception):
                raise reply
            return httpx.Response(reply.status_code, headers=reply.headers, content=reply.content)

        options["transport"] = httpx.MockTransport(answer)
        if request.param == "sync":
            return Client(**options).render("png", b"the photo")
        return asyncio.run(AsyncClient(**options).render("png", b"the photo"))

    async def pause(seconds):
        send.waits.append(seconds)

    send.waits = []
    monkeypatch.setattr(time, "sleep", send.waits.append)
    monkeypatch.setattr(asyncio, "sleep", pause)
    return send


def test_429_and_503_are_retried_as_late_as_the_server_asks(send):
    assert send(problem(429, 60), *[problem(503, 2)] * 9, OK) == b"done"
    assert 60 <= send.waits[0] <= 90
    assert all(2 <= seconds <= 3 for seconds in send.waits[1:])


def test_patience_runs_out(send):
    with pytest.raises(BusyError, match="the cause"):
        send(problem(429, 60), patience=30)


def test_a_dropped_connection_or_a_proxys_error_is_retried_a_few_times(send):
    assert send(httpx.ReadError("reset"), httpx.Response(500), httpx.Response(502), OK) == b"done"
    with pytest.raises(UnreachableError, match="refused"):
        send(*[httpx.ConnectError("refused")] * 4)


@pytest.mark.parametrize(
    ("reply", "error"),
    [(problem(500), ServerError), (httpx.ReadTimeout(""), UnreachableError), (httpx.Response(404), UnreachableError)],
)
def test_what_would_only_fail_again_is_not_retried(send, reply, error):
    with pytest.raises(error):
        send(reply, OK)


def test_segment_many_takes_no_more_than_it_has_room_for():
    options = {"transport": httpx.MockTransport(lambda request: problem(422))}

    async def first_of(photos):
        outcomes = AsyncClient(**options).segment_many(photos, concurrency=3)
        await anext(outcomes)
        await outcomes.aclose()

    for take_one in (
        lambda photos: next(Client(**options).segment_many(photos, concurrency=3)),
        lambda photos: asyncio.run(first_of(photos)),
    ):
        taken = itertools.count()
        take_one(b"photo" for _ in taken)
        assert next(taken) == 3
