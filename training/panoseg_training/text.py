"""Reading the text files that users write, and telling them what is wrong in one."""

from pathlib import Path

from pydantic import ValidationError

from panoseg.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(str(path), "is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(str(path), f"cannot be read ({error.strerror})") from None


def explain(error: ValidationError, *prefix: str) -> str:
    """Each problem as `key.path = value: cause`."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in (*prefix, *problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"{key} is not a known key")
        elif problem["type"] == "missing":
            problems.append(f"{key} is missing")
        elif isinstance(problem["input"], dict):
            problems.append(f"{key}: {cause}" if key else cause)
        else:
            problems.append(f"{key} = {problem['input']!r}: {cause}")
    return "; ".join(problems)
