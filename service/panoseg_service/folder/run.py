"""One run over a list of photos."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from panoseg.errors import DeviceError, InputError, ModelError
from panoseg.inputs import parse_depth_unit
from panoseg.options import DEFAULT_MODEL, Options
from panoseg.outputs import FORMATS, check_request, measurements_csv, merge, merge_csv, render
from panoseg.segmenter import Segmenter
from panoseg_service.batcher import Batcher, Task
from panoseg_service.folder import ledger
from panoseg_service.folder.discovery import Item
from panoseg_service.folder.report import Report, printable
from panoseg_service.settings import ModelSettings

_MEASUREMENTS = "measurements.csv"


@dataclass
class _Task:
    name: Path
    inputs: dict[str, Path]
    result: Path
    record: ledger.Record
    done: bool
    warnings: tuple[str, ...]


def run(items: list[Item], out: Path, options: Options, settings: ModelSettings) -> int:
    """Label what is not done yet, merge the set, and return the number of photos that failed."""
    parse_depth_unit(options.depth_unit)
    run_fingerprint = ledger.run_fingerprint(options, settings.backend, settings.precision)
    report = Report()
    tasks = []
    for item in items:
        try:
            tasks.append(_plan(item, out, options, run_fingerprint))
        except (InputError, OSError) as error:
            report.fail(item.name, error)

    to_do = [task for task in tasks if not task.done]
    try:
        if to_do:
            out.mkdir(parents=True, exist_ok=True)
            _label(to_do, settings.load(options.model or DEFAULT_MODEL), options, report)
        _merge([task for task in tasks if task.done], out, options, report)
    except OSError as error:
        raise InputError("out", str(error)) from error
    report.summarise(sum(task.done for task in to_do), len(tasks) - len(to_do), out)
    return report.failed


def _plan(item: Item, out: Path, options: Options, run_fingerprint: str) -> _Task:
    inputs = item.inputs()
    # The photo's suffix stays in the name, so a.jpg and a.png never meet, in this run or in a later one.
    result = out / f"{item.name}{FORMATS[options.format].suffix}"
    fingerprint = ledger.fingerprint(f"{run_fingerprint} {list(inputs)}", inputs.values())
    found = ledger.read_record(result, item.photo)
    if found and found.fingerprint == fingerprint:
        return _Task(item.name, inputs, result, found, done=True, warnings=())
    record = ledger.Record(photo=item.photo.as_uri(), fingerprint=fingerprint)
    unpaired = tuple(f"no {role} file has this photo's name" for role in item.candidates if role not in inputs)
    return _Task(item.name, inputs, result, record, done=False, warnings=unpaired)


def _label(tasks: list[_Task], segmenter: Segmenter, options: Options, report: Report) -> None:
    batcher = Batcher()

    def label(task: _Task) -> None:
        check_request(options, segmenter.classes, "depth" in task.inputs)
        batcher.submit(work := Task(segmenter, segmenter.prepare(**task.inputs, options=options)))
        result = work.answer.result()
        name = printable(task.name.as_posix())
        content = render(result, options.format, options, name=name)
        if "depth" in task.inputs:
            task.record.measurements = measurements_csv(result, name).decode()
        ledger.write_result(task.result, content, task.record)
        task.warnings += result.warnings
        task.done = True

    # Each photo in progress has a thread: while one batch runs, the next is decoded and the last is written.
    pool = ThreadPoolExecutor(2 * segmenter.max_batch + 1)
    batcher.start()
    try:
        running = {pool.submit(label, task): task for task in tasks}
        with report.progress() as progress:
            for ended in progress.track(as_completed(running), len(tasks)):
                task, error = running.pop(ended), ended.exception()
                if isinstance(error, ModelError | DeviceError):  # These would fail every photo.
                    raise error
                if error:
                    report.fail(task.name, error)
                for warning in task.warnings:
                    report.warn(task.name, warning)
    finally:  # After Ctrl-C, the batch on the device is still written.
        batcher.stop()
        pool.shutdown(cancel_futures=True)


def _merge(tasks: list[_Task], out: Path, options: Options, report: Report) -> None:
    merged = {}
    if tasks and (set_name := FORMATS[options.format].set_name):
        merged[set_name] = merge(options.format, (task.result.read_bytes() for task in tasks))
    if tables := [task.record.measurements.encode() for task in tasks if task.record.measurements]:
        merged[_MEASUREMENTS] = merge_csv(tables)
    for name, content in merged.items():
        ledger.write_atomically(out / name, content)
        report.say(f"Wrote {out / name}")
