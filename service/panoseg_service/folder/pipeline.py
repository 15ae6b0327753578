"""Keeping the device busy: threads decode the next photos and write the last ones while the network runs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from panoseg.errors import DeviceError, ModelError
from panoseg.outputs import Segmentation
from panoseg.segmenter import Job, Segmenter

Task = TypeVar("Task")


def process(
    segmenter: Segmenter,
    tasks: Iterable[Task],
    prepare: Callable[[Task], Job],
    write: Callable[[Task, Segmentation], None],
    threads: int,
) -> Iterator[tuple[Task, BaseException | None]]:
    """Yield each task as it ends, with its error if it failed. Only a few panoramas are in memory at a time."""
    waiting = iter(tasks)
    decoding: deque[tuple[Task, Future[Job]]] = deque()
    writing: deque[tuple[Task, Future[None]]] = deque()
    decoders, writers = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads)

    def decode_ahead() -> None:
        room = segmenter.max_batch + threads - len(decoding)
        decoding.extend((task, decoders.submit(prepare, task)) for task in islice(waiting, room))

    try:
        decode_ahead()
        while decoding:
            # Wait for one photo, and take along those that are ready.
            batch: list[tuple[Task, Job]] = []
            while decoding and len(batch) < segmenter.max_batch and (not batch or decoding[0][1].done()):
                task, decoded = decoding.popleft()
                if error := decoded.exception():
                    yield task, error
                else:
                    batch.append((task, decoded.result()))
                decode_ahead()

            for task, outcome in _segment(segmenter, batch):
                if isinstance(outcome, Exception):
                    yield task, outcome
                else:
                    writing.append((task, writers.submit(write, task, outcome)))
                while writing and (writing[0][1].done() or len(writing) > segmenter.max_batch + threads):
                    task, written = writing.popleft()
                    yield task, written.exception()
        for task, written in writing:
            yield task, written.exception()
    finally:  # After Ctrl-C, what has been labelled is still written.
        decoders.shutdown(cancel_futures=True)
        writers.shutdown()


def _segment(segmenter: Segmenter, batch: list[tuple[Task, Job]]) -> Iterator[tuple[Task, Segmentation | Exception]]:
    done = 0
    try:
        for prediction in segmenter.predict([job for _, job in batch]):
            yield batch[done][0], segmenter.finish(prediction)
            done += 1
        return
    except (ModelError, DeviceError):  # These would fail every photo.
        raise
    except Exception as error:
        if len(batch) == 1:
            yield batch[0][0], error.with_traceback(None)
            return
    # Alone, each needs less memory and cannot fail the others. This waits until the traceback has freed its tensors.
    for one in batch[done:]:
        yield from _segment(segmenter, [one])
