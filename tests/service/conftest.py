import threading

import pytest

import panoseg
from serving import serving_in_thread, write_balanced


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


@pytest.fixture(scope="session")
def balanced_checkpoint(tiny_checkpoint, tmp_path_factory):
    return write_balanced(tiny_checkpoint, tmp_path_factory.mktemp("balanced") / "tiny.safetensors")


@pytest.fixture(scope="session")
def balanced_segmenter(balanced_checkpoint):
    return panoseg.load(balanced_checkpoint, device="cpu")


@pytest.fixture
def held(balanced_segmenter):
    return Held(balanced_segmenter)


@pytest.fixture(scope="module")
def http(balanced_segmenter):
    with serving_in_thread(balanced_segmenter, refine=False) as http:
        yield http
