"""The service's batcher, which also loads the models, watches the device and words failures for HTTP clients."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from panoseg.errors import InferenceError, PanosegError
from panoseg_service.batcher import Batcher, Task
from panoseg_service.logs import logger
from panoseg_service.metrics import Metrics
from panoseg_service.problems import retry_later

if TYPE_CHECKING:
    from panoseg.segmenter import Segmenter

CHECK_SECONDS = 5.0


class Worker(Batcher):
    """torch is imported late, so that the port opens first."""

    def __init__(self, load: Callable[[], dict[str, Segmenter]], metrics: Metrics) -> None:
        super().__init__()
        self.segmenters: dict[str, Segmenter] = {}  # filled once all are warm; the first is the default
        self.load_error: Exception | None = None
        self._load = load
        self._metrics = metrics
        self._next_check = 0.0

    def run(self) -> None:
        try:
            self.segmenters = self._load()
        except Exception as error:
            self.load_error = error
            return
        try:
            super().run()
        except Exception:
            logger.critical("The worker is lost. Restart the server.", exc_info=True)

    def take_turn(self) -> None:
        if time.monotonic() >= self._next_check:
            self._check_device()
        super().take_turn()

    def after_batch(self, batch: list[Task]) -> None:
        self._metrics.batch_size.observe(len(batch))
        for task in batch:
            self._metrics.queue_wait.observe(task.waited)

    def after_failure(self) -> None:
        self._check_device()

    def explain(self, error: Exception, task: Task) -> Exception:
        import torch

        logger.error("A panorama failed.", exc_info=error, extra={"fields": {"request_id": task.request_id}})
        if isinstance(error, torch.OutOfMemoryError | MemoryError):
            return retry_later(503, "The device is out of memory. Try again shortly.", 10)
        if isinstance(error, PanosegError):
            return super().explain(error, task)
        return InferenceError("The model failed on this panorama. The server's log gives the cause.")

    def _check_device(self) -> None:
        check_device(next(iter(self.segmenters.values())).device, self._metrics)
        self._next_check = time.monotonic() + CHECK_SECONDS


def check_device(device: str, metrics: Metrics) -> None:
    """Raise if the GPU is gone or its context is broken, which no later call in this process can mend."""
    import torch

    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
        free, total = torch.cuda.mem_get_info(device)
        metrics.gpu_memory.labels("used").set(total - free)
        metrics.gpu_memory.labels("total").set(total)
