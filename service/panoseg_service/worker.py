"""The one thread that owns the device: it loads the models, batches what waits, and refines in between."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from panoseg.errors import InferenceError, PanosegError
from panoseg_service.device import check_device, is_out_of_memory
from panoseg_service.logs import logger, request_id
from panoseg_service.metrics import Metrics
from panoseg_service.problems import retry_later

if TYPE_CHECKING:
    from panoseg.outputs import Segmentation
    from panoseg.segmenter import Job, Segmenter

CHECK_SECONDS = 5.0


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


class Worker(threading.Thread):
    def __init__(self, load: Callable[[], dict[str, Segmenter]], metrics: Metrics) -> None:
        super().__init__(name="panoseg-worker", daemon=True)
        self.segmenters: dict[str, Segmenter] = {}  # filled once all are warm; the first is the default
        self.load_error: Exception | None = None
        self.batch_seconds = 0.0
        self._load = load
        self._metrics = metrics
        self._changed = threading.Condition()
        self._stopping = False
        self._waiting: list[Task] = []
        self._running: list[Task] = []
        self._refining: deque[tuple[Task, Generator[None, None, Segmentation]]] = deque()
        # Each batch earns refinement as much time as it took, so neither kind of request starves the other.
        self._refinement_credit = 0.0
        self._next_check = 0.0

    def submit(self, task: Task) -> None:
        with self._changed:
            if self._stopping:
                raise _stopped()
            self._waiting.append(task)
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def run(self) -> None:
        try:
            self.segmenters = self._load()
        except Exception as error:
            self.load_error = error
            return
        try:
            while not self._stopping:
                self._take_turn()
        except Exception:
            logger.critical("The worker is lost. Restart the server.", exc_info=True)
        finally:
            self.stop()
            for task in [*self._waiting, *self._running, *(task for task, _ in self._refining)]:
                task.finish(_stopped())

    def _take_turn(self) -> None:
        if time.monotonic() >= self._next_check:
            self._check_device()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._refining or self._stopping, CHECK_SECONDS)
            if not self._refining or self._refinement_credit <= 0:
                self._running = self._take_batch()
        started = time.perf_counter()
        if self._running:
            for task in self._running:
                task.waited = started - task.submitted
                self._metrics.queue_wait.observe(task.waited)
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
            self._check_device()
            if len(batch) == 1:
                batch[0].finish(_explain(error, batch[0]))
                return
        else:
            self._metrics.batch_size.observe(len(batch))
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
            self._check_device()
            task.finish(_explain(error, task))
        self._refining.popleft()

    def _check_device(self) -> None:
        check_device(next(iter(self.segmenters.values())).device, self._metrics)
        self._next_check = time.monotonic() + CHECK_SECONDS


def _stopped() -> Exception:
    return retry_later(503, "The server's worker has stopped. Try again shortly.", 2)


def _explain(error: Exception, task: Task) -> Exception:
    """Log a failure, and give the client a new error that holds none of its frames or tensors."""
    logger.error("A panorama failed.", exc_info=error, extra={"fields": {"request_id": task.request_id}})
    if is_out_of_memory(error):
        return retry_later(503, "The device is out of memory. Try again shortly.", 10)
    if isinstance(error, PanosegError):
        return type(error)(*error.args)
    return InferenceError("The model failed on this panorama. The server's log gives the cause.")
