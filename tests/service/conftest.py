import threading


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
