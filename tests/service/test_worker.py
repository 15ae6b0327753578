import copy
import dataclasses
import threading
import time
from concurrent.futures import wait

import numpy as np
import pytest
import torch

from panoseg import InferenceError
from panoseg_service.batcher import Task
from panoseg_service.metrics import Metrics
from panoseg_service.worker import Worker
from serving import photo, wait_until


@pytest.fixture
def worker(held):
    worker = Worker(lambda: {held.name: held}, Metrics())
    worker.start()
    yield worker
    held.gate.set()
    worker.stop()
    worker.join()


def submit(worker, segmenter, job):
    worker.submit(task := Task(segmenter, job))
    return task.answer


def run_behind_a_busy_device(worker, held, jobs, meanwhile=lambda answers: None):
    submit(worker, held, held.prepare(photo(99)))
    wait_until(lambda: held.batches)
    answers = [submit(worker, held, job) for job in jobs]
    meanwhile(answers)
    held.gate.set()
    assert not wait([answer for answer in answers if not answer.cancelled()], timeout=120).not_done
    return answers


def test_a_lone_request_runs_at_once_and_those_that_wait_are_batched(worker, held):
    answers = run_behind_a_busy_device(worker, held, [held.prepare(photo(seed)) for seed in range(6)])
    assert held.batches == [1, 4, 2]
    for seed, answer in enumerate(answers):
        assert np.mean(answer.result().labels == held.segment(photo(seed)).labels) > 0.8


def test_models_never_share_a_batch(worker, held, tiny_segmenter):
    other, job = copy.copy(tiny_segmenter), held.prepare(photo(0))
    other.name, others = "other", []

    def interleave(answers):
        others.append(submit(worker, other, job))
        answers.append(submit(worker, held, job))

    answers = run_behind_a_busy_device(worker, held, [job], interleave)
    assert [answer.result().model for answer in answers + others] == ["tiny", "tiny", "other"]
    assert held.batches == [1, 2]


def test_cancelled_work_is_dropped_before_it_is_batched(worker, held):
    run_behind_a_busy_device(worker, held, [held.prepare(photo(0))] * 3, lambda answers: answers[1].cancel())
    assert held.batches == [1, 2]


def test_non_finite_logits_fail_their_own_request_only(worker, held):
    good = held.prepare(photo(0))
    bad = dataclasses.replace(good, images=good.images * float("nan"))
    answers = run_behind_a_busy_device(worker, held, [good, good, bad, good])
    assert [answer.exception() is None for answer in answers] == [True, True, False, True]
    with pytest.raises(InferenceError, match="not finite"):
        answers[2].result()


@pytest.mark.parametrize(("fits", "statuses"), [(2, [None] * 4), (0, [503] * 4)])
def test_a_batch_that_runs_out_of_memory_is_split(worker, held, fits, statuses):
    def fault(jobs):
        if len(jobs) > fits:
            raise torch.OutOfMemoryError

    held.fault = fault
    answers = run_behind_a_busy_device(worker, held, [held.prepare(photo(0))] * 4)
    assert [answer.exception() and answer.exception().status_code for answer in answers] == statuses
    assert held.batches[:3] == [1, 4, 2]
    assert worker.is_alive()


@pytest.fixture
def slices(held):
    """Makes refinement go on, in short slices, until `slices.enough` is set."""

    class Slices:
        count, enough, closed = 0, threading.Event(), threading.Event()

    def refine(prediction):
        try:
            while not Slices.enough.is_set():
                Slices.count += 1
                time.sleep(0.001)
                yield
            return prediction.result
        finally:
            Slices.closed.set()

    held.refine = refine
    held.gate.set()
    return Slices


def test_refinement_and_plain_requests_both_make_progress(worker, held, slices):
    refined = submit(worker, held, held.prepare(photo(0), refine=True))
    wait_until(lambda: slices.count)
    counts, job = [], held.prepare(photo(1))
    held.fault = lambda jobs: counts.append(slices.count)
    assert not wait([submit(worker, held, job) for _ in range(12)], timeout=120).not_done
    assert not refined.done()
    assert counts[0] < counts[1] < counts[2]
    slices.enough.set()
    assert refined.result(120).model == "tiny"


def test_a_refinement_stops_when_its_client_leaves(worker, held, slices):
    refined = submit(worker, held, held.prepare(photo(0), refine=True))
    wait_until(lambda: slices.count)
    refined.cancel()
    assert slices.closed.wait(120)
