"""The `panoseg-train` command. Each sub-command imports what it needs, so that `--help` and `show` are quick."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from panoseg.errors import PanosegError
from panoseg_training.console import console
from panoseg_training.datasets import open_dataset
from panoseg_training.recipe import read_recipe

app = typer.Typer(help="Train and evaluate panoseg models.", no_args_is_help=True, add_completion=False)

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="A TOML file, such as training/recipes/own.toml.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Replace a value of the recipe.")
]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (PanosegError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def show(recipe: RecipeFile, overrides: Overrides = None) -> None:
    """Print a recipe with every value filled in, and the classes and splits that it finds."""
    with _plain_errors():
        settings = read_recipe(recipe, overrides or [])
        for section, values in settings.model_dump(mode="json", exclude_none=True).items():
            for key, value in values.items():
                console.print(f"{section}.{key} = {json.dumps(value, ensure_ascii=False)}")
        for run in settings.runs():
            dataset = open_dataset(run.data)
            console.print(f"{run.output.folder}: {dataset.summary}")
        console.print("classes:", ", ".join(f"{index} {name}" for index, name in enumerate(dataset.classes)))


@app.command()
def fit(recipe: RecipeFile, overrides: Overrides = None) -> None:
    """Train a model. Run it again to resume, or under torchrun to use several GPUs."""
    with _plain_errors():
        settings = read_recipe(recipe, overrides or [])
        from panoseg_training import trainer

        trainer.fit(settings)
