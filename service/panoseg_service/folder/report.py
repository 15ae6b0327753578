"""What a run tells its user, on standard error."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from panoseg.errors import PanosegError


class Report:
    def __init__(self) -> None:
        self.labelled = self.skipped = self.failed = 0
        self._console = Console(stderr=True, soft_wrap=True)
        self._warnings: Counter[str] = Counter()
        self._first_warned: dict[str, Path] = {}

    def progress(self) -> Progress:
        columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
        return Progress("Labelling", *columns, console=self._console)

    def fail(self, name: Path, error: BaseException) -> None:
        self.failed += 1
        cause = str(error) if isinstance(error, PanosegError | OSError) else f"{type(error).__name__}: {error}"
        self.say(f"Failed {name}: {cause}", "red")

    def ended(self, name: Path, error: BaseException | None, warnings: Iterable[str]) -> None:
        if error:
            self.fail(name, error)
        else:
            self.labelled += 1
        for warning in warnings:  # Kept for the summary, so that a warning about a thousand photos takes one line.
            self._warnings[warning] += 1
            self._first_warned[warning] = min(name, self._first_warned.get(warning, name))

    def summarise(self, out: Path) -> None:
        for warning, count in self._warnings.items():
            others = f" and {count - 1} more" if count > 1 else ""
            self.say(f"Warning for {self._first_warned[warning]}{others}: {warning}", "yellow")
        self.say(f"{self.labelled} labelled, {self.skipped} already done, {self.failed} failed. Results are in {out}")

    def say(self, line: str, style: str = "") -> None:
        self._console.print(Text(_printable(line), style))


def _printable(text: str) -> str:
    """A file's name may hold terminal codes, or bytes that are not text."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
