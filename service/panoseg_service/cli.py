"""The `panoseg` command. Each command imports what it needs, so that `--help` stays quick."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from panoseg.options import DEFAULT_MODEL
from panoseg_service.console import reporting_errors
from panoseg_service.flags import from_flags, with_flags
from panoseg_service.segment_command import segment
from panoseg_service.settings import Settings

app = typer.Typer(
    help="Label every pixel of a 360° indoor panorama.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(segment)


def main() -> None:
    """Run the command, and end without the interpreter's teardown, which takes a quarter of a second with torch."""
    try:
        app(prog_name="panoseg")
    except SystemExit as ending:
        sys.stdout.flush()
        os._exit(int(ending.code or 0))


@app.command()
@with_flags(Settings)
def serve(**flags: Any) -> None:
    """Start the HTTP service.

    Each option is also an environment variable, such as PANOSEG_MAX_QUEUE.
    PANOSEG_API_KEY turns on bearer auth, and PANOSEG_CORS_ORIGINS lists the web origins that may call the service.
    """
    from panoseg_service.server import run

    with reporting_errors():
        run(from_flags(Settings, flags))


@app.command()
def models() -> None:
    """List the models that can be asked for by name."""
    from rich import print
    from rich.table import Column, Table
    from rich.text import Text

    from panoseg.catalog import MODELS

    table = Table(Column("Name", no_wrap=True), "What it is", "Licence", box=None, pad_edge=False)
    for name, entry in MODELS.items():
        table.add_row(name, Text(entry.description), Text(entry.licence))
    print(table)


@app.command()
def export(
    out: Annotated[Path, typer.Option(help="The folder to write.", file_okay=False)],
    model: Annotated[str, typer.Option(help="A model's name or path.")] = DEFAULT_MODEL,
    part: Annotated[
        Literal["whole", "decoder"], typer.Option(help="With decoder, the frozen encoder stays in PyTorch.")
    ] = "whole",
) -> None:
    """Export a model to ONNX."""
    from panoseg.backends.export import export

    with reporting_errors():
        export(model, out, part=part)
    typer.echo(f"Wrote {out}")
