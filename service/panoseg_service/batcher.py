"""The one thread that owns the device: it batches what waits, retries what fails, and refines in between."""

import threading
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from panoseg.errors import InferenceError, PanosegError
from panoseg_service.logs import request_id

if TYPE_CHECKING:
    from panoseg.outputs import Segmentation
    from panoseg.segmenter import Job, Segmenter

_IDLE_SECONDS = 5.0


class StoppedError(Exception):
    """The batcher ended before it came to this panorama."""


@dataclass(eq=False)
class Task:
    """One panorama's work. Cancel `answer` to drop it, even in the middle of its refinement."""

    segmenter: Segmenter
    job: Job
    answer: Future[Segmentation] = field(default_factory=Future)
    request_id: str = field(default_factory=request_id.get)
    submitted: float = field(default_factory=time.perf_counter)
    waited: float = 0.0

    def finish(self, outcome: Segmentation | Exception) -> None:
        with suppress(InvalidStateError):  # its client has left
            if isinstance(outcome, Exception):
                self.answer.set_exception(outcome)
            else:
                self.answer.set_result(outcome)


class Batcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="panoseg-worker", daemon=True)
        self.batch_seconds = 0.0
        self._changed = threading.Condition()
        self._stopping = False
        self._waiting: list[Task] = []
        self._running: list[Task] = []
        self._refining: deque[tuple[Task, Generator[None, None, Segmentation]]] = deque()
        # Each batch earns refinement as much time as it took, so neither kind of request starves the other.
        self._refinement_credit = 0.0

    def submit(self, task: Task) -> None:
        with self._changed:
            if self._stopping:
                raise StoppedError
            self._waiting.append(task)
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def run(self) -> None:
        try:
            while not self._stopping:
                self.take_turn()
        finally:
            self.stop()
            for task in [*self._waiting, *self._running, *(task for task, _ in self._refining)]:
                task.finish(StoppedError())

    def after_batch(self, batch: list[Task]) -> None:
        """Called when the network has run on a batch."""

    def after_failure(self) -> None:
        """Called when work on the device has failed, before any retry. Raising here ends the batcher."""

    def explain(self, error: Exception, task: Task) -> Exception:
        """The error to give for a panorama that failed: a new one, which holds no frames or tensors."""
        if isinstance(error, PanosegError):
            return type(error)(*error.args)
        return InferenceError(f"{type(error).__name__}: {error}")

    def take_turn(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._refining or self._stopping, _IDLE_SECONDS)
            if not self._refining or self._refinement_credit <= 0:
                self._running = self._take_batch()
        started = time.perf_counter()
        if self._running:
            for task in self._running:
                task.waited = started - task.submitted
            self._predict(self._running)
            self._running = []
            self._refinement_credit = self.batch_seconds = time.perf_counter() - started
        elif self._refining:
            self._refine_slice()
            self._refinement_credit -= time.perf_counter() - started

    def _take_batch(self) -> list[Task]:
        """The oldest task, and as many others for its model as fit. Nothing waits for company."""
        wanted = [task for task in self._waiting if not task.answer.cancelled()]
        batch = [task for task in wanted if task.segmenter is wanted[0].segmenter]
        if batch:
            del batch[batch[0].segmenter.max_batch :]
        self._waiting = [task for task in wanted if task not in batch]
        return batch

    def _predict(self, batch: list[Task]) -> None:
        segmenter = batch[0].segmenter
        try:
            predictions = segmenter.predict([task.job for task in batch])
        except Exception as error:
            self.after_failure()
            if len(batch) == 1:
                batch[0].finish(self.explain(error, batch[0]))
                return
        else:
            self.after_batch(batch)
            for task, prediction in zip(batch, predictions, strict=True):
                if task.job.refine:
                    self._refining.append((task, segmenter.refine(prediction)))
                else:
                    task.finish(prediction.result)
            return
        # Halves need less memory and single out a bad panorama. They run here, past the `except` block,
        # because its traceback holds the failed batch's tensors.
        self._predict(batch[: len(batch) // 2])
        self._predict(batch[len(batch) // 2 :])

    def _refine_slice(self) -> None:
        task, slices = self._refining[0]
        try:
            if not task.answer.cancelled():
                next(slices)
                return
            slices.close()
        except StopIteration as done:
            task.finish(done.value)
        except Exception as error:
            self.after_failure()
            task.finish(self.explain(error, task))
        self._refining.popleft()
