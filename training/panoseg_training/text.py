"""Reading the text files that users write, and telling them what is wrong in one."""

import unicodedata
from collections.abc import Collection
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from panoseg.errors import InputError

MOST_SHOWN = 5


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(str(path), "is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(str(path), f"cannot be read ({error.strerror})") from None


def read_json[T](path: Path, kind: type[T], *prefix: str) -> T:
    try:
        return TypeAdapter(kind).validate_json(unicodedata.normalize("NFC", read_text(path)))
    except ValidationError as error:
        raise InputError(str(path), explain(error, *prefix)) from None


def tidy(name: str) -> str:
    """The same text for names that look the same, whatever their spaces and however their accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def some(names: Collection[str]) -> str:
    """The first few of what may be many names."""
    shown = ", ".join(repr(name) for name in sorted(names)[:MOST_SHOWN])
    return shown if len(names) <= MOST_SHOWN else f"{shown} and {len(names) - MOST_SHOWN} more"


def explain(error: ValidationError, *prefix: str) -> str:
    """The first few problems, each as `key.path = value: cause`."""
    problems = []
    for problem in error.errors()[:MOST_SHOWN]:
        key = ".".join(str(part) for part in (*prefix, *problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"{key} is not a known key")
        elif problem["type"] == "missing":
            problems.append(f"{key} is missing")
        elif problem["type"] == "json_invalid":
            problems.append(cause)
        elif isinstance(problem["input"], dict):
            problems.append(f"{key}: {cause}" if key else cause)
        else:
            problems.append(f"{key} = {problem['input']!r:.80}: {cause}")
    return "; ".join(problems)
