"""The classes that a request names, as ids of a model's classes."""

from collections.abc import Iterable, Sequence

from panoseg.errors import InputError


def class_ids(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """The ids of the named classes. Case and spaces do not matter, and an unknown name is refused."""
    plain = [_plain(name) for name in classes]
    ids: set[int] = set()
    for name in names:
        if _plain(name) not in plain:
            raise InputError("classes", f"the model has no class {name[:60]!r}; its classes are {', '.join(classes)}")
        ids.update(label for label, own in enumerate(plain) if own == _plain(name))
    return sorted(ids)


def shown_ids(names: Iterable[str] | None, classes: Sequence[str]) -> list[int]:
    """The ids of the named classes, or of all of them if none is named."""
    return class_ids(names, classes) if names else list(range(len(classes)))


def people_among(labels: Iterable[int], classes: Sequence[str]) -> list[int]:
    return [label for label in labels if _plain(classes[label]) == "person"]


def _plain(name: str) -> str:
    return "".join(name.split()).casefold()
