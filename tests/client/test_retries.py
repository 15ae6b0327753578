"""The client against scripted replies."""

import asyncio
import itertools
import threading
import time

import httpx
import pytest

from panoseg_client import AsyncClient, AuthenticationError, BusyError, Client, ServerError, UnreachableError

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


@pytest.fixture(params=["sync", "async"])
def many(request):
    """Calls `each` on every outcome of `segment_many`, with `answer` in place of a server, and returns them."""

    def many(answer, photos, each=lambda outcome: None, **options):
        async def gather():
            transport = httpx.MockTransport(lambda request: asyncio.to_thread(answer, request))
            outcomes = AsyncClient(transport=transport, patience=0).segment_many(photos, format="png", **options)
            return [each(outcome) or outcome async for outcome in outcomes]

        if request.param == "async":
            return asyncio.run(gather())
        client = Client(transport=httpx.MockTransport(answer), patience=0)
        return [each(outcome) or outcome for outcome in client.segment_many(photos, format="png", **options)]

    return many


def test_segment_many_goes_on_after_a_failed_connection_but_not_a_wrong_key(many):
    def answer(request):
        if b"unlucky" in request.content:
            raise httpx.ReadError("reset")
        return httpx.Response(200, content=b"done")

    before, failure, *after = many(answer, [b"one", b"unlucky", b"three", b"four"], concurrency=2)
    assert [before, *after] == [b"done"] * 3
    assert (type(failure), failure.source) == (UnreachableError, b"unlucky")
    with pytest.raises(AuthenticationError):
        many(lambda request: problem(401), [b"one"])


def test_segment_many_can_yield_results_as_they_finish(many):
    overtaken = threading.Event()

    def answer(request):
        assert b"quick" in request.content or overtaken.wait(60)
        return httpx.Response(200)

    outcomes = many(answer, [b"slow", b"quick"], lambda outcome: overtaken.set(), ordered=False)
    assert [outcome.source for outcome in outcomes] == [b"quick", b"slow"]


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
