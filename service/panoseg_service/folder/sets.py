"""The files for a whole set of photos: merged annotations and `measurements.csv`. They cover all of `--out`."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from panoseg import outputs
from panoseg.options import Format
from panoseg_service.folder.ledger import Output, Record, recorded
from panoseg_service.folder.report import Report

_MEASUREMENTS = "measurements.csv"


class Result(NamedTuple):
    name: Path
    """The photo's, as the result states it."""
    path: Path
    record: Record


def results_in(out: Path, suffix: str | None = None) -> list[Result]:
    """The results that runs into `out` have left, by name. A run into one of its sub-folders is another set."""
    found = []
    for path, record in recorded(out):
        photo = record.photo_path
        name = path.relative_to(out).with_name(photo.name)
        if photo.parts[-len(name.parts) :] == name.parts and (not suffix or path.name == photo.name + suffix):
            found.append(Result(name, path, record))
    return sorted(found, key=lambda result: result.name)


def write_sets(out: Path, format: Format, of_this_run: Collection[Path], report: Report) -> None:
    def preference(result: Result) -> tuple[int, bool, int]:
        return len(result.name.parts), result.path in of_this_run, result.path.stat().st_mtime_ns

    def one_for_each_photo(results: Iterable[Result]) -> list[Result]:
        chosen = {result.record.photo: result for result in sorted(results, key=preference)}
        return sorted(chosen.values(), key=lambda result: result.name)

    kind, results = outputs.FORMATS[format], _of_existing_photos(results_in(out))
    files: dict[str, Callable[[], bytes]] = {}
    parts = one_for_each_photo(result for result in results if result.path.name == result.name.name + kind.suffix)
    if parts and kind.set_name:
        files[kind.set_name] = partial(_merged, format, parts)
    if parts and format == "label-studio":
        classes = {name: None for part in parts for name in part.record.classes}
        files["label-studio.xml"] = partial(outputs.labelling_config, list(classes))
    if measured := one_for_each_photo(result for result in results if result.record.measurements):
        files[_MEASUREMENTS] = partial(outputs.merge_csv, [_table(result) for result in measured])
    for name, content in files.items():
        try:
            written = Output.at(out / name, records_in=out).write(content(), Record())
            report.say(f"Wrote {out / name}" if written else f"Kept your changes to {out / name}: nothing in it is new")
        except Exception as error:  # A result that was edited by hand may no longer parse.
            report.fail(Path(name), error)


def adopt_unrecorded_sets(out: Path, format: Format) -> None:
    """Release 0.1 kept no record of these files. Give one to each that is exactly what its results add up to."""
    kind = outputs.FORMATS[format]
    for name in filter(None, (kind.set_name, _MEASUREMENTS)):
        output = Output.at(out / name, records_in=out)
        if output.path.is_file() and output.record() is None:
            content = output.path.read_bytes()
            if name == _MEASUREMENTS:
                untouched = _holds_only(content, [_table(result) for result in results_in(out)])
            else:
                untouched = _is_merge_of(content, format, results_in(out, kind.suffix))
            if untouched:
                output.write(content, Record())


def _holds_only(table: bytes, parts: Iterable[bytes]) -> bool:
    header = None
    for part in filter(None, parts):
        header, _, rows = part.partition(b"\r\n")
        table = table.replace(rows, b"", 1)
    return table.removesuffix(b"\r\n") == header


def _is_merge_of(content: bytes, format: Format, results: list[Result]) -> bool:
    with suppress(Exception):  # A result that no longer parses proves nothing.
        return any(parts and content == _merged(format, parts) for parts in (results, _of_existing_photos(results)))
    return False


def _of_existing_photos(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.record.photo_path.exists()]


def _merged(format: Format, results: Iterable[Result]) -> bytes:
    return outputs.merge(format, (result.path.read_bytes() for result in results))


def _table(result: Result) -> bytes:
    return (result.record.measurements or "").encode()
