"""The `panoseg-train` command. Each sub-command imports what it needs, so that `--help` is quick."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from panoseg.errors import InputError, PanosegError
from panoseg.options import BackendName, Precision
from panoseg_training.console import console, progress
from panoseg_training.recipe import Data, DataKind, dotted, read_recipe
from panoseg_training.text import explain

app = typer.Typer(help="Train and evaluate panoseg models.", no_args_is_help=True, add_completion=False)

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="A TOML file, such as training/recipes/own.toml.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Replace a value of the recipe.")
]


@app.callback()
def _print_any_name() -> None:
    # A class or file name that the terminal's encoding lacks must not end a run.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (PanosegError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def show(recipe: RecipeFile, overrides: Overrides = None) -> None:
    """Check a recipe, and print it with every value filled in and with the classes and splits that it finds."""
    with _plain_errors():
        settings = read_recipe(recipe, overrides or [])
        from panoseg import checkpoint
        from panoseg_training.loop.starting_point import DERIVED
        from panoseg_training.trainer import plan_for

        plans = {run.output.folder: plan_for(run) for run in settings.runs()}
        plan, values = next(iter(plans.values())), settings.model_dump(mode="json", exclude_none=True)
        model = checkpoint.describe(plan.model({}))
        values["model"] |= {key: value for key, value in model.config.items() if key not in DERIVED}
        values["model"]["architecture"] = model.architecture
        for key, value in dotted(values).items():
            console.print(f"{key} = {json.dumps(value, ensure_ascii=False)}")
        for folder, one in plans.items():
            console.print(f"{folder}: {one.dataset.summary}")
        console.print("classes:", ", ".join(f"{index} {name}" for index, name in enumerate(model.classes)))
        console.print("depth side:", model.depth_side.architecture if model.depth_side else "none")


@app.command()
def fit(recipe: RecipeFile, overrides: Overrides = None) -> None:
    """Train a model. Run it again to resume, or under torchrun to use several GPUs."""
    with _plain_errors():
        settings = read_recipe(recipe, overrides or [])
        from panoseg_training import trainer

        trainer.fit(settings)


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A run's folder, or with --data any model. {fold} is each fold.")],
    data: Annotated[Path | None, typer.Option(help="Labelled panoramas. Default: those the run held out.")] = None,
    kind: Annotated[DataKind, typer.Option(help="The layout of --data.")] = "folder",
    fold: Annotated[int | None, typer.Option(help="Stanford2D3DS's fold.")] = None,
    scenes: Annotated[Literal["val", "test"], typer.Option(help="Matterport3D's scenes.")] = "val",
    depth_unit: Annotated[str | None, typer.Option(help="The unit of a plain folder's depth maps.")] = None,
    photos: Annotated[str | None, typer.Option(help="The folder of photos, from --data.")] = None,
    new_classes: Annotated[str | None, typer.Option(help="Score only these, against everything else.")] = None,
    refine: Annotated[bool, typer.Option("--refine", help="Also score with SAM's refinement.")] = False,
    rotations: Annotated[bool, typer.Option("--rotations", help="Also score the 16 camera rotations.")] = False,
    out: Annotated[Path | None, typer.Option(help="Default: the run's folder, or runs/evaluation.")] = None,
    device: str = "auto",
    backend: BackendName = "torch",
    precision: Precision = "auto",
) -> None:
    """Score a model through the serving pipeline, into evaluation.json and evaluation.html."""
    with _plain_errors():
        given = {"fold": fold, "depth_unit": depth_unit, "photos": photos, "new_classes": new_classes}
        given = {key: value for key, value in given.items() if value is not None}
        if data is None and (given or (kind, scenes) != ("folder", "val")):
            raise InputError("--data", "is needed with any option that describes the data")
        if kind == "folder" and fold is not None:
            raise InputError("--fold", "is for stanford2d3ds; give a run's folder alone to score its own folds")
        from panoseg_training import evaluation

        if data is None:
            targets, out = evaluation.targets_of_run(Path(model)), out or Path(model)
        else:
            try:
                source = Data(root=data, kind=kind, scenes=scenes, hold_out=kind != "folder", **given)
            except ValidationError as error:
                raise InputError("--data", explain(error)) from None
            targets, out = evaluation.targets_of_model(model, source), out or Path("runs/evaluation")
        evaluation.evaluate(
            targets, out, refine=refine, rotations=rotations, device=device, backend=backend, precision=precision
        )


@app.command()
def render(
    out: Annotated[Path, typer.Option(help="The folder to write, in the layout that `fit` reads.")],
    count: Annotated[int, typer.Option(min=1, help="How many rooms.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Room i uses seed + i.")] = 0,
    height: Annotated[int, typer.Option(min=16, max=4096, help="The width is twice this.")] = 512,
    samples: Annotated[int, typer.Option(min=0, help="Light paths per pixel. With 0, the colours are flat.")] = 8,
    clean: Annotated[bool, typer.Option("--clean", help="No sensor holes or noise in the depth.")] = False,
    odd: Annotated[bool, typer.Option("--odd", help="Odder rooms and furniture, to train a depth side.")] = False,
    shaped: Annotated[bool, typer.Option("--shaped", help="L, T, U and other floor shapes, with their plans.")] = False,
) -> None:
    """Render furnished rooms with exact depth, normals and labels."""
    with _plain_errors():
        from panoseg_training.render import render_rooms

        rooms = render_rooms(
            out, count, seed=seed, size=(height, 2 * height), samples=samples, clean=clean, odd=odd, shaped=shaped
        )
        console.print(f"wrote {len(list(progress(rooms, 'Rendering', count)))} rooms to {out}")
