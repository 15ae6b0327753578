"""Finding a picture by the name that its label file or an annotation tool gives it."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from panoseg.errors import InputError

# What file managers, editors and panoseg itself leave beside images.
LITTER = {".db", ".ini", ".txt", ".md", ".json", ".xml", ".xmp", ".aae", ".csv", ".zip"}


class Pictures:
    """The pictures in a folder and its sub-folders."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: dict[Path, str] = {}
        """Each picture's path from the folder, without its suffix."""
        self._by_last_part: dict[str, list[tuple[list[str], Path]]] = defaultdict(list)
        for path in sorted(folder.rglob("*")):
            hidden = any(part.startswith((".", "@eaDir")) for part in path.relative_to(folder).parts)
            if path.is_file() and not hidden and path.suffix.lower() not in LITTER:
                self.names[path] = name = "/".join(_parts(str(path.relative_to(folder).with_suffix(""))))
                for parts in map(_parts, {name, name + path.suffix}):
                    self._by_last_part[parts[-1]].append((parts, path))

    def find(self, *names: str) -> Path | None:
        """The picture that best fits one of these names, each of which may have its suffix or not.

        Tools add folders in front of a name or drop them, so one path need only end in the other. The longest match
        wins, and then the one with the fewest folders left over.
        """
        found = sorted(
            ((-min(len(own), len(parts)), abs(len(own) - len(parts)), order), path)
            for order, parts in enumerate(map(_parts, names))
            for own, path in self._by_last_part[parts[-1]]
            if own[-len(parts) :] == parts[-len(own) :]
        )
        if found[1:] and found[0][0] == found[1][0]:
            first, second = (path.relative_to(self.folder).as_posix() for _, path in found[:2])
            raise InputError(str(self.folder), f"holds both {first!r} and {second!r}; keep one")
        return found[0][1] if found else None


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").split("/")
