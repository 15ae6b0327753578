"""A request's way through the service: decode, the device, encode. The three stages of different requests overlap."""

import asyncio
import dataclasses
import json
import os
import time
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from fastapi import Response

from panoseg import outputs
from panoseg.errors import InputError
from panoseg.options import Options
from panoseg_service.admission import Admission
from panoseg_service.batcher import Task
from panoseg_service.form import Form
from panoseg_service.loading import choose_model, load_segmenters
from panoseg_service.memory import MemoryBudget, prepare_within
from panoseg_service.metrics import Metrics
from panoseg_service.settings import Settings
from panoseg_service.worker import Worker

if TYPE_CHECKING:
    from panoseg.outputs import Segmentation
    from panoseg.segmenter import Segmenter

_THREADS = min(8, os.process_cpu_count() or 1)


class Service:
    def __init__(self, settings: Settings, load: Callable[[Settings], dict[str, Segmenter]] = load_segmenters) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.worker = Worker(lambda: load(settings), self.metrics)
        self.admission = Admission(settings, self.worker, self.metrics)
        self.memory = MemoryBudget(settings.max_decoded_megabytes)
        self.metrics.decoded_bytes.set_function(lambda: self.memory.reserved)
        # Two pools, so that a finished result never waits behind a burst of new uploads.
        self._decoders = ThreadPoolExecutor(_THREADS, "panoseg-decode")
        self._encoders = ThreadPoolExecutor(_THREADS, "panoseg-encode")

    async def segment(self, form: Form) -> Response:
        """Cancelling this drops whatever work has not yet begun."""
        options = form.options
        segmenter = self._choose(options)
        if options.refine and not self.settings.refine:
            raise InputError("refine", "is switched off on this server. Leave it out.")
        outputs.check_request(options, segmenter.classes, "depth" in form.files)
        decoded = self._decoders.submit(prepare_within, self.memory, segmenter, form.files, options)
        job, output_bytes = await asyncio.wrap_future(decoded)
        self.worker.submit(task := Task(segmenter, job))
        result = await asyncio.wrap_future(task.answer)
        result = dataclasses.replace(result, timings_ms={"queue": round(task.waited * 1000), **result.timings_ms})
        return await asyncio.wrap_future(self._encoders.submit(self._encode, result, form, output_bytes))

    def close(self) -> None:
        self.worker.stop()
        for pool in (self._decoders, self._encoders):
            pool.shutdown(wait=False, cancel_futures=True)
        if self.worker.is_alive():  # it never starts if the port is taken
            self.worker.join(timeout=1)

    def _choose(self, options: Options) -> Segmenter:
        segmenters = self.worker.segmenters
        name = choose_model(options, {name: segmenter.classes for name, segmenter in segmenters.items()})
        if name not in segmenters:
            raise InputError("model", f"is not one that this server has loaded. Choose from: {', '.join(segmenters)}.")
        return segmenters[name]

    def _encode(self, result: Segmentation, form: Form, output_bytes: int) -> Response:
        started, name, kind = time.perf_counter(), _plain_name(form.filename), outputs.FORMATS[form.options.format]
        with self.memory.reserve(output_bytes):
            body = outputs.render(result, form.options.format, form.options, name=name)
        timings = {**result.timings_ms, "encode": (time.perf_counter() - started) * 1000}
        for stage, milliseconds in timings.items():
            self.metrics.stage_seconds.labels(stage).observe(milliseconds / 1000)
        headers = {
            "Content-Disposition": f"inline; filename*=UTF-8''{quote(PureWindowsPath(name).stem + kind.suffix, '')}",
            "Server-Timing": ", ".join(f"{stage};dur={milliseconds:.1f}" for stage, milliseconds in timings.items()),
        }
        if result.warnings:  # the formats other than json have no place for them
            headers["Panoseg-Warnings"] = json.dumps(result.warnings)
        return Response(body, headers=headers, media_type=kind.media_type)


def _plain_name(filename: str) -> str:
    """An upload's name with no folders, of either kind of slash, and no control characters."""
    text = "".join(char for char in filename if unicodedata.category(char) != "Cc")
    return PureWindowsPath(text).name[-255:] or "panorama.jpg"
