"""Class names as users list them: in classes.txt, or with their colours in a label map."""

import re
from collections.abc import Sequence
from pathlib import Path

from panoseg.errors import InputError
from panoseg_training.datasets.dataset import UNLABELLED
from panoseg_training.text import read_text, tidy

LAYOUT = "write one name per line and nothing else: the first line is class 0"
MORE_THAN_A_NAME = re.compile(r"[,;\t]|^\d+[\s.:=)]|[:=]\s*\d+$|^[-*•]\s|^```")
_COLOUR = r"[(\[]?(?P<colour>#[0-9a-fA-F]{6}|\d+[,;\s]+\d+[,;\s]+\d+)[)\]]?"
# CVAT's "wall:128,0,0::", and CamVid's "128 0 0 wall".
LABEL_MAP_LINES = (rf"(?P<name>.+?)[:=,;\s]+{_COLOUR}\s*(:.*|[,;]*)", rf"{_COLOUR}[:=,;\s]+(?P<name>.+)")


def read_classes(path: Path) -> tuple[str, ...]:
    """A line's position is its class id, so anything that could shift the ids is refused."""
    names = []
    for number, line in enumerate(read_text(path).rstrip().splitlines(), start=1):
        name = line.strip()
        if name.startswith("#"):
            continue
        if not name:
            raise InputError(str(path), f"line {number} is empty; {LAYOUT}")
        if MORE_THAN_A_NAME.search(name):
            raise InputError(str(path), f"line {number} ({name!r}) holds more than a name; {LAYOUT}")
        names.append(name)
    return check_classes(names, str(path))


def read_label_map(path: Path) -> dict[int, str]:
    """The name for each colour of a set of colour masks. A colour is the number 0xRRGGBB."""
    names: dict[int, str] = {}
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), start=1):
        if not line or re.match(r"#(?![0-9a-fA-F]{6}\b)", line):
            continue
        found = next(filter(None, (re.fullmatch(pattern, line) for pattern in LABEL_MAP_LINES)), None)
        if not found or MORE_THAN_A_NAME.search(found["name"]) or (colour := _colour(found["colour"])) is None:
            raise InputError(str(path), f"line {number} ({line!r}) is not a name and a colour, as in wall:128,0,0")
        if names.setdefault(colour, found["name"]) != found["name"]:
            raise InputError(str(path), f"gives {names[colour]!r} and {found['name']!r} the same colour")
    return names


def _colour(text: str) -> int | None:
    if text.startswith("#"):
        return int(text[1:], 16)
    channels = [int(channel) for channel in re.findall(r"\d+", text)]
    return int.from_bytes(channels) if max(channels) < 256 else None


def check_classes(names: Sequence[str], source: str, least: int = 2) -> tuple[str, ...]:
    classes = tuple(map(tidy, names))
    if not least <= len(classes) <= UNLABELLED:
        raise InputError(source, f"names {len(classes)} classes, and a model needs 2 to {UNLABELLED}")
    for name in classes:
        if not name or not name.isprintable():
            raise InputError(source, f"the name {name!r} is empty or holds an invisible character")
        if classes.count(name) > 1:
            raise InputError(source, f"names {name!r} twice")
    return classes
