import threading

import pytest

from serving import serving_in_thread


class Held:
    """The tiny segmenter, whose batches are recorded, wait for `gate`, and fail when `fault(jobs)` raises."""

    max_batch = 4

    def __init__(self, segmenter):
        self._segmenter = segmenter
        self.batches = []
        self.gate = threading.Event()
        self.fault = lambda jobs: None

    def __getattr__(self, name):
        return getattr(self._segmenter, name)

    def predict(self, jobs):
        self.batches.append(len(jobs))
        assert self.gate.wait(120)
        self.fault(jobs)
        return self._segmenter.predict(jobs)


@pytest.fixture
def held(tiny_segmenter):
    return Held(tiny_segmenter)


@pytest.fixture(scope="module")
def http(tiny_segmenter):
    with serving_in_thread(tiny_segmenter, refine=False) as http:
        yield http
