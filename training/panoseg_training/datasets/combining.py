"""Several data sets as one. Each keeps its own class list, which a mapping ties to the model's."""

from dataclasses import replace

from panoseg.errors import InputError
from panoseg_training.datasets.dataset import UNLABELLED, Dataset, Group, Source
from panoseg_training.datasets.folder import open_folder
from panoseg_training.recipe import Data, Folder, MoreData

NOT = "not "


def combined(main: Dataset, data: Data, more: dict[str, MoreData]) -> Dataset:
    """`main` with the further sets added. Their panoramas follow the folds of `data`, and no photo is held out."""
    groups: list[Group] = []
    train, held_out = list(main.train), list(main.held_out)
    for name, settings in more.items():
        panoramas = settings.pictures == "panoramas"
        split = data.model_dump(include={"folds", "fold"}) if panoramas and data.kind == "folder" else {}
        files = settings.model_dump(include=set(Folder.model_fields))
        own = open_folder(Data(**files, **split, hold_out=data.hold_out and panoramas))
        if unknown := [label for label in settings.mapping if label not in own.classes]:
            raise InputError(f"more_data.{name}.mapping", f"{unknown[0]!r} is not one of that data set's classes")
        ids = tuple(
            _label_id(label, settings.mapping.get(label, (label,)), main.classes, groups, f"more_data.{name}.mapping")
            for label in own.classes
        )
        source = Source(name, own.legend.mapped(ids), panoramas, settings.share, settings.variants, settings.depth_unit)
        for entries, into in ((own.train, train), (own.held_out, held_out)):
            into += [replace(entry, name=f"{name}/{entry.name}", source=source) for entry in entries]
    return replace(main, train=tuple(train), held_out=tuple(held_out), groups=tuple(groups))


def _label_id(label: str, meanings: tuple[str, ...], classes: tuple[str, ...], groups: list[Group], field: str) -> int:
    """The id for a label with these meanings: a class's, or a group's. A new group is added to `groups`."""
    if unknown := [name for name in meanings if name not in classes and name.removeprefix(NOT) not in classes]:
        remedy = f"map {label!r} to some of {', '.join(classes)}, or to [] to leave it unlabelled"
        raise InputError(field, f"the model has no class {unknown[0]!r}; {remedy}")
    excluded = {name.removeprefix(NOT) for name in meanings if name not in classes}
    members = tuple(
        index for index, name in enumerate(classes) if (name not in excluded if excluded else name in meanings)
    )
    if len(members) < 2:
        return members[0] if members else UNLABELLED
    group = Group(members, classes.index(label) if label in meanings else None)
    if group not in groups:
        groups.append(group)
    if (label_id := len(classes) + groups.index(group)) >= UNLABELLED:
        raise InputError(field, f"the classes and the groups of classes together must be fewer than {UNLABELLED}")
    return label_id
