"""Which model is scored on which panoramas."""

from dataclasses import dataclass
from pathlib import Path

from panoseg.errors import InputError
from panoseg_training.loop.run_folder import RunFolder
from panoseg_training.recipe import Data


@dataclass(frozen=True)
class Target:
    """The model is scored on what `data` holds out, or on all of it if it holds nothing out."""

    model: str
    data: Data
    names: tuple[str, ...] | None = None
    """The panoramas that a run held out. They are named, because files that were added since would move the split."""


def targets_of_run(path: Path) -> list[Target]:
    """Each finished fold of a run, with the panoramas that it never saw."""
    runs = [run for run in map(RunFolder, (path, *sorted(path.glob("fold*")))) if run.record.is_file()]
    if not runs:
        raise InputError(str(path), "is not a folder written by `panoseg-train fit`; give --data to score any model")
    targets = []
    for run in runs:
        record = run.read_record()
        if not run.finished:
            raise InputError(str(run.path), "has not finished training; run `panoseg-train fit` again")
        if not record.recipe.data.hold_out:
            raise InputError(str(run.path), "trained on all its panoramas; give --data with others")
        targets.append(Target(str(run.model), record.recipe.data, record.held_out))
    return targets


def targets_of_model(model: str, data: Data) -> list[Target]:
    """`{fold}` in the model's name or path stands for each of the data set's folds."""
    if data.fold_count is None:
        return [Target(model, data)]
    if data.fold is None and "{fold}" not in model:
        raise InputError("--fold", "give the fold that the model was trained for, or write {fold} in its name")
    return [
        Target(model.replace("{fold}", str(fold)), data.model_copy(update={"fold": fold})) for fold in data.chosen_folds
    ]
