import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from panoseg import outputs
from panoseg_service import pace, service, worker
from serving import photo, serving_in_thread, wait_until

FORM = {"content-type": "multipart/form-data; boundary=edge"}
OPENING = b'--edge\r\nContent-Disposition: form-data; name="rgb"; filename="a.png"\r\n\r\n'


def post(http):
    return http.post("/segment", files={"rgb": photo(0)})


def start_upload(http, body, length):
    connection = socket.create_connection((http.base_url.host, http.base_url.port), timeout=60)
    head = f"POST /segment HTTP/1.1\r\nHost: x\r\nContent-Type: {FORM['content-type']}\r\nContent-Length: {length}"
    connection.sendall(head.encode() + b"\r\n\r\n" + body)
    return connection


def in_chunks(megabytes):
    return iter([OPENING, *[bytes(100_000)] * int(megabytes * 10)])


def test_the_port_answers_while_the_models_load(tiny_segmenter):
    loaded = threading.Event()
    with serving_in_thread(load=lambda settings: loaded.wait(120) and {"tiny": tiny_segmenter}) as http:
        health = http.get("/health")
        assert (health.status_code, health.json()["status"]) == (503, "loading")
        assert http.get("/health/live").status_code == 200
        assert (post(http).status_code, post(http).headers["retry-after"]) == (503, "2")
        loaded.set()
        wait_until(lambda: http.get("/health").is_success)
        assert http.get("/health").json()["device"] == "cpu"


def test_a_full_queue_answers_429_and_a_draining_one_503_and_accepted_work_is_finished(held):
    with serving_in_thread(held, max_queue=2) as http, ThreadPoolExecutor() as pool:
        accepted = [pool.submit(post, http) for _ in range(2)]
        wait_until(lambda: http.service.admission.requests == 2)
        refused = post(http)
        assert refused.status_code == 429
        assert int(refused.headers["retry-after"]) >= 1
        http.service.admission.draining = True
        assert [post(http).status_code, http.get("/health").status_code] == [503, 503]
        assert http.get("/health/live").status_code == 200
        held.gate.set()
        assert [each.result().status_code for each in accepted] == [200, 200]


def test_work_whose_client_has_left_never_reaches_the_device(held):
    with serving_in_thread(held) as http, ThreadPoolExecutor() as pool:
        first = pool.submit(post, http)
        wait_until(lambda: held.batches)
        body = OPENING + photo(1) + b"\r\n--edge--\r\n"
        with start_upload(http, body, len(body)):
            wait_until(lambda: http.service.worker._waiting)
        wait_until(lambda: http.service.admission.requests == 1)
        held.gate.set()
        assert first.result().status_code == post(http).status_code == 200
        assert 'route="/segment",status="499"} 1.0' in http.get("/metrics").text
    assert held.batches == [1, 1]


def test_a_body_past_the_limit_is_refused_unread_or_as_it_streams(tiny_segmenter):
    with serving_in_thread(tiny_segmenter, max_megabytes=1) as http:
        with start_upload(http, b"", 10**12) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
        assert "limit of 4 MB" in http.post("/segment", content=in_chunks(5), headers=FORM).json()["detail"]


def test_uploads_in_progress_share_a_bounded_memory(tiny_segmenter):
    with serving_in_thread(tiny_segmenter, max_buffered_megabytes=1) as http:
        with start_upload(http, OPENING + bytes(700_000), 900_000):
            wait_until(lambda: http.service.admission.buffered > 700_000)
            assert http.post("/segment", files={"rgb": bytes(500_000)}).status_code == 429
            assert http.post("/segment", content=in_chunks(0.5), headers=FORM).status_code == 429
            assert post(http).status_code == 200
        wait_until(lambda: http.service.admission.buffered == http.service.admission.requests == 0)


def test_a_stalled_upload_loses_its_place(http, monkeypatch):
    monkeypatch.setattr(pace, "STALL_SECONDS", 0.05)
    with start_upload(http, OPENING, 1000) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def trickle(connection, piece):
    """Sends the piece again and again, with pauses that are no stall, and returns the server's status line."""
    while not select.select([connection], [], [], 0.02)[0]:
        connection.sendall(piece)
    return connection.recv(12)


def test_a_trickling_upload_loses_its_place_however_fast_it_began(http, monkeypatch):
    monkeypatch.setattr(pace, "STALL_SECONDS", 0.3)
    with start_upload(http, OPENING + bytes(500_000), 10**6) as connection:
        assert trickle(connection, b"x") == b"HTTP/1.1 408"


def test_a_steady_upload_may_take_long_but_does_not_hold_up_a_drain(tiny_segmenter, monkeypatch):
    monkeypatch.setattr(pace, "STALL_SECONDS", 1.0)
    with serving_in_thread(tiny_segmenter) as http, start_upload(http, OPENING, 10**8) as connection:
        with ThreadPoolExecutor() as pool:
            status = pool.submit(trickle, connection, bytes(10_000))
            wait_until(lambda: http.service.admission.buffered > 750_000 or status.done())  # 1.5 s or more
            assert not status.done()
            http.service.admission.draining = True
        assert status.result() == b"HTTP/1.1 503"


def test_a_reply_that_is_not_taken_is_dropped(http, monkeypatch, caplog):
    monkeypatch.setattr("panoseg.outputs.render", lambda *arguments, **keywords: bytes(30_000_000))
    assert len(post(http).content) == 30_000_000
    monkeypatch.setattr(pace, "STALL_SECONDS", 0.3)
    body = OPENING + photo(1) + b"\r\n--edge--\r\n"
    with start_upload(http, body, len(body)) as connection:
        wait_until(lambda: "too slow to take its reply" in caplog.text and not http.service.admission.requests)
        assert 0 < sum(map(len, iter(lambda: connection.recv(2**20), b""))) < 30_000_000


@pytest.mark.parametrize("stage", ["prepare", "render"])
def test_pictures_take_turns_when_together_they_would_pass_the_memory_budget(held, stage, monkeypatch):
    owner, inside, seen = held if stage == "prepare" else outputs, [], []
    work, company = getattr(owner, stage), threading.Barrier(2)

    def watched(*arguments, **keywords):
        inside.append(None)
        with suppress(threading.BrokenBarrierError):
            company.wait(patience)
        seen.append(len(inside))
        inside.pop()
        return work(*arguments, **keywords)

    monkeypatch.setattr(owner, stage, watched)
    monkeypatch.setattr(service, "_THREADS", 2)
    held.gate.set()
    for megabytes, patience, most in ((1000, 60, 2), (1, 0.3, 1)):  # noqa: B007
        seen.clear()
        with serving_in_thread(held, max_decoded_megabytes=megabytes) as http, ThreadPoolExecutor() as pool:
            assert [each.status_code for each in pool.map(post, [http] * 2)] == [200] * 2
            assert (max(seen), http.service.memory.reserved) == (most, 0)


@pytest.mark.parametrize("stage", ["prepare", "fault"])
def test_a_bug_is_a_500_that_shows_no_internals_and_the_service_goes_on(held, stage):
    working = getattr(held, stage)
    setattr(held, stage, lambda *arguments: {}["internals"])
    held.gate.set()
    with serving_in_thread(held) as http:
        response = post(http)
        assert response.json()["status"] == 500
        assert "internals" not in response.text
        setattr(held, stage, working)
        assert post(http).status_code == 200


def test_a_lost_device_fails_liveness_and_answers_those_who_wait(held, monkeypatch):
    def broken(*arguments):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    with serving_in_thread(held) as http, ThreadPoolExecutor() as pool:
        waiting = [pool.submit(post, http) for _ in range(3)]
        wait_until(lambda: held.batches and http.service.admission.requests == 3)
        held.fault = broken
        monkeypatch.setattr(worker, "check_device", broken)
        held.gate.set()
        assert [each.result().status_code for each in waiting] == [503] * 3
        wait_until(lambda: http.get("/health/live").status_code == 503)
        assert http.get("/health").json()["status"] == "lost"
