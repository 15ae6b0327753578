"""Class names as users list them."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from panoseg.errors import InputError
from panoseg_training.datasets.dataset import UNLABELLED
from panoseg_training.text import read_text

LAYOUT = "write one name per line and nothing else: the first line is class 0"


def read_classes(path: Path) -> tuple[str, ...]:
    """A line's position is its class id, so anything that could shift the ids is refused."""
    names = []
    for number, line in enumerate(read_text(path).rstrip().splitlines(), start=1):
        name = line.strip()
        if name.startswith("#"):
            continue
        if not name:
            raise InputError(str(path), f"line {number} is empty; {LAYOUT}")
        if re.search(r"[,;\t]|^\d+[\s.:=)]|[:=]\s*\d+$|^[-*•]\s", name):
            raise InputError(str(path), f"line {number} ({name!r}) holds more than a name; {LAYOUT}")
        names.append(name)
    return check_classes(names, str(path))


def check_classes(names: Sequence[str], source: str) -> tuple[str, ...]:
    classes = tuple(" ".join(unicodedata.normalize("NFC", name).split()) for name in names)
    if not 2 <= len(classes) <= UNLABELLED:
        raise InputError(source, f"names {len(classes)} classes, and a model needs 2 to {UNLABELLED}")
    for name in classes:
        if not name or not name.isprintable():
            raise InputError(source, f"the name {name!r} is empty or holds an invisible character")
        if classes.count(name) > 1:
            raise InputError(source, f"names {name!r} twice")
    return classes
