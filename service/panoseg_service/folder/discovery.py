"""Which photos a command line means, and which depth map and normals go with each."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from panoseg.errors import InputError
from panoseg_service.folder.ledger import is_result

# A suffix only picks a file out of a folder. Its content decides how it is read.
_PICTURES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"}
_PHOTOS = _PICTURES | {".mpo", ".avif", ".heic", ".heif", ".hif"}
_MAPS = _PICTURES | {".exr", ".pfm", ".npy"}
_ROLE_ENDING = re.compile(r"(.+)[-_.](?:(?P<rgb>rgb|colou?r)|(?P<depth>depth)|(?P<normals>normals?))", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Item:
    name: Path
    """The photo's path below the folder that holds all the photos. Results mirror it."""
    photo: Path
    named: bool
    """Whether the command line names the photo itself, and not a folder that holds it."""
    candidates: dict[str, list[Path]] = field(default_factory=dict)
    """For `depth` and `normals`, if they were asked for: the files with this photo's name."""

    def inputs(self) -> dict[str, Path]:
        """The files to segment, by field."""
        for role, paths in self.candidates.items():
            if len(paths) > 1:
                raise InputError(role, f"{' and '.join(path.name for path in paths)} match this photo; keep one")
        return {"rgb": self.photo} | {role: paths[0] for role, paths in self.candidates.items() if paths}


def find_items(arguments: Sequence[Path], depth: Path | None, normals: Path | None, out: Path) -> list[Item]:
    given = {role: _absolute(path) for role, path in (("depth", depth), ("normals", normals)) if path}
    places = [_absolute(argument) for argument in arguments]
    not_photos = {path.resolve() for path in (out, *given.values())}
    photos = sorted({photo for place in places for photo in _photos_at(place, not_photos, given.keys())})
    if not photos:
        raise InputError("rgb", f"no photos found; a folder is searched for {' '.join(sorted(_PHOTOS))}")

    named = set(places)
    root = os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    items = [Item(photo.relative_to(root), photo, photo in named) for photo in photos]
    for role, place in given.items():
        if place.is_dir():
            _pair(items, role, place, not_photos)
        elif len(items) == 1:
            items[0].candidates[role] = [place]
        else:
            raise InputError(role, f"one file cannot go with {len(items)} photos; give a folder, to pair them by name")
    return items


def _photos_at(place: Path, not_photos: Collection[Path], other_roles: Collection[str]) -> list[Path]:
    if not place.is_dir():
        return [place]
    return [path for path in _walk("rgb", place, _PHOTOS, not_photos) if _split(path)[1] not in other_roles]


def _pair(items: Sequence[Item], role: str, folder: Path, others: Collection[Path]) -> None:
    """`hall/a.jpg` or `hall/a_rgb.png` goes with `hall/a.png` or `hall/a_depth.exr` in the other folder."""
    photos = {item.photo.resolve() for item in items}
    by_name = defaultdict(list)
    for path in _walk(role, folder, _MAPS, others):
        name, ending = _split(path.relative_to(folder))
        if ending in (role, None) and path.resolve() not in photos:
            by_name[name].append(path)
    for item in items:
        item.candidates[role] = by_name[item.name] or by_name[_split(item.name)[0]]
    if not any(item.candidates[role] for item in items):
        example = items[0].name.with_suffix(".png")
        raise InputError(role, f"no file in the folder has a photo's name and sub-folder, such as {str(example)!r}")


def _split(path: Path) -> tuple[Path, str | None]:
    """`hall/a_depth.png` to `hall/a` and the role that its name ends in."""
    ending = _ROLE_ENDING.fullmatch(path.stem)
    return (path.parent / ending[1], ending.lastgroup) if ending else (path.parent / path.stem, None)


def _walk(role: str, folder: Path, suffixes: Collection[str], skipped: Collection[Path]) -> Iterator[Path]:
    """Files at any depth, through links, but for hidden ones (such as macOS's ._a.jpg) and earlier results."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(role, f"cannot list {str(folder)!r}: {error.strerror}") from error
    skipped = {*skipped, folder.resolve()}  # A link may lead back up.
    for path in entries:
        if path.name.startswith(".") or Path(os.path.realpath(path)) in skipped:
            continue
        if path.is_dir():
            yield from _walk(role, path, suffixes, skipped)
        elif path.suffix.lower() in suffixes and not is_result(path):
            yield path


def _absolute(path: Path) -> Path:
    """Without `..`, and with a linked photo under its own name and not its target's."""
    return path.parent.resolve() / path.name if path.name != ".." else path.resolve()
