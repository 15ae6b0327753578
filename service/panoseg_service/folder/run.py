"""One run over a list of photos."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from panoseg import catalog, outputs
from panoseg.errors import DeviceError, InputError, ModelError
from panoseg.inputs import parse_depth_unit
from panoseg.inputs.levelling import bundled_finder
from panoseg.options import Options
from panoseg_service.batcher import Batcher, Task
from panoseg_service.folder import sets
from panoseg_service.folder.discovery import Item
from panoseg_service.folder.fingerprints import fingerprint, run_fingerprint
from panoseg_service.folder.ledger import RECORDS, Output, Record, prepare_folder
from panoseg_service.folder.report import Report
from panoseg_service.loading import choose_model
from panoseg_service.memory import MemoryBudget, prepare_within
from panoseg_service.settings import ModelSettings


@dataclass
class _Photo:
    item: Item
    inputs: dict[str, Path]
    fingerprint: str
    warnings: list[str] = field(default_factory=list)


class Run:
    def __init__(self, out: Path, options: Options, settings: ModelSettings, has_depth: bool) -> None:
        """Raises for a wrong option, as far as that shows without the model, and before anything is written."""
        bundled = {name: catalog.MODELS[name].classes for name in catalog.DEFAULT_SERVED}
        self._out, self._options, self._settings, self._has_depth = out, options, settings, has_depth
        self._model = choose_model(options, bundled)
        self._suffix = outputs.FORMATS[options.format].suffix
        self._report = Report()
        parse_depth_unit(options.depth_unit)
        if self._model in bundled:
            outputs.check_request(options, bundled[self._model], has_depth)
        self._fingerprint = run_fingerprint(self._model, options, settings)

    def over(self, items: list[Item]) -> int:
        """Label what is not done yet, write the files for the set, and return the number of failures."""
        photos = []
        for item in items:
            with self._failing_alone(item):
                inputs = item.inputs()
                photos.append(_Photo(item, inputs, fingerprint(f"{self._fingerprint} {list(inputs)}", inputs.values())))
        try:
            if photos:
                with self._locked():
                    self._bring_up_to_date(photos)
        except OSError as error:
            raise InputError("out", f"{error}; give a folder that can be written") from error
        self._report.summarise(self._out)
        return self._report.failed

    def _bring_up_to_date(self, photos: list[_Photo]) -> None:
        self._keep_earlier_names(photos)
        for folder in {photo.item.name.parent for photo in photos}:
            prepare_folder(self._out, folder)
        sets.adopt_unrecorded_sets(self._out, self._options.format)
        to_do = []
        for photo in photos:
            with self._failing_alone(photo.item):
                if self._output(photo).is_current(photo.item.photo, photo.fingerprint):
                    self._report.skipped += 1
                else:
                    to_do.append(photo)
        if to_do:
            self._label(to_do)
        sets.write_sets(self._out, self._options.format, {self._output(photo).path for photo in photos}, self._report)

    def _keep_earlier_names(self, photos: list[_Photo]) -> None:
        """A rerun on `photos/up/a.jpg` alone renews `up/a.jpg.json`, and starts no `a.jpg.json` beside it."""
        if named := {photo.item.photo: photo for photo in photos if photo.item.named}:
            for result in sets.results_in(self._out, self._suffix):
                photo = named.get(result.record.photo_path)
                if photo and len(result.name.parts) > len(photo.item.name.parts):
                    photo.item = replace(photo.item, name=result.name)

    def _label(self, photos: list[_Photo]) -> None:
        options = self._options
        with ThreadPoolExecutor(1) as meanwhile:
            if options.pose is None:  # If this fails, the first photo that needs it says why.
                meanwhile.submit(bundled_finder)
            segmenter = self._settings.load(self._model)
        outputs.check_request(options, segmenter.classes, self._has_depth)
        batcher, memory = Batcher(), MemoryBudget(self._settings.max_decoded_megabytes)

        def label(photo: _Photo) -> None:
            outputs.check_request(options, segmenter.classes, has_depth="depth" in photo.inputs)
            job, output_bytes = prepare_within(memory, segmenter, photo.inputs, options)
            batcher.submit(task := Task(segmenter, job))
            result = task.answer.result()
            with memory.reserve(output_bytes):
                self._write(photo, result)

        # Each photo in progress has a thread: while one batch runs, the next is decoded and the last is written.
        pool = ThreadPoolExecutor(2 * segmenter.max_batch + 1)
        batcher.start()
        try:
            running = {pool.submit(label, photo): photo for photo in photos}
            with self._report.progress() as progress:
                for ended in progress.track(as_completed(running), len(photos)):
                    photo, error = running.pop(ended), ended.exception()
                    if isinstance(error, ModelError | DeviceError):  # These would fail every photo.
                        raise error
                    self._report.ended(photo.item.name, error, photo.warnings)
        finally:  # After Ctrl-C, the batch on the device is still written.
            batcher.stop()
            pool.shutdown(cancel_futures=True)
            batcher.join()

    def _write(self, photo: _Photo, result: outputs.Segmentation) -> None:
        options, name, output = self._options, photo.item.name.as_posix(), self._output(photo)
        content = outputs.render(result, options.format, options, name=name)
        has_scale = "depth" in photo.inputs or options.camera_height is not None
        record = Record(
            photo=photo.item.photo.as_uri(),
            fingerprint=photo.fingerprint,
            format=options.format,
            classes=result.classes,
            measurements=outputs.measurements_csv(result, name).decode() if has_scale else None,
        )
        before = output.record() if output.path.exists() else None
        if not output.write(content, record):
            photo.warnings.append("your changes to its result were kept: labelling it again gave nothing new")
        elif before and before.format not in (None, options.format):
            photo.warnings.append(f"its {before.format} result had the same name, and is now a {options.format}")
        unpaired = photo.item.candidates.keys() - photo.inputs.keys()
        photo.warnings += [*(f"no {role} file has this photo's name" for role in sorted(unpaired)), *result.warnings]

    def _output(self, photo: _Photo) -> Output:
        # The photo's suffix stays in the name, so a.jpg and a.png never meet, in this run or in a later one.
        return Output.at(self._out / f"{photo.item.name}{self._suffix}")

    @contextmanager
    def _failing_alone(self, item: Item) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self._report.fail(item.name, error)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = FileLock(self._out / RECORDS / "lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            self._report.say(f"Waiting for another run that is writing to {self._out}")
            held = lock.acquire()
        with held:
            yield
