"""The `panoseg` command. Each command imports what it needs, so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from panoseg.options import DEFAULT_MODEL, MAX_MEGABYTES, MAX_MEGAPIXELS, BackendName, Precision
from panoseg_service.console import reporting_errors
from panoseg_service.segment_command import segment

app = typer.Typer(
    help="Label every pixel of a 360° indoor panorama.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(segment)


def _setting(help: str, default: object, metavar: str | None = None) -> Any:
    """An option that, left out, leaves the choice to `Settings` and so to the environment."""
    return typer.Option(help=help, metavar=metavar, show_default=str(default))


@app.command()
def serve(
    model: Annotated[
        list[str] | None, _setting("A model's name or path. Repeat it to serve several.", DEFAULT_MODEL, "MODEL")
    ] = None,
    host: Annotated[str | None, _setting("The address to listen on.", "127.0.0.1")] = None,
    port: Annotated[int | None, _setting("The port to listen on; 0 picks a free one.", 8000)] = None,
    device: Annotated[str | None, _setting("auto, cpu, cuda or cuda:N.", "auto")] = None,
    backend: Annotated[BackendName | None, _setting("What runs the network.", "torch")] = None,
    precision: Annotated[Precision | None, _setting("fp32 is the exact path.", "auto")] = None,
    refine: Annotated[bool | None, _setting("Load SAM, so that requests may ask for refinement.", "refine")] = None,
    max_queue: Annotated[int | None, _setting("Requests in progress, past which the answer is 429.", 32)] = None,
    max_megapixels: Annotated[int | None, _setting("The largest picture.", MAX_MEGAPIXELS)] = None,
    max_megabytes: Annotated[int | None, _setting("The largest file.", MAX_MEGABYTES)] = None,
    max_buffered_megabytes: Annotated[int | None, _setting("Memory for all uploads together.", 2048)] = None,
) -> None:
    """Start the HTTP service.

    Each option is also an environment variable, such as PANOSEG_MAX_QUEUE.
    PANOSEG_API_KEY turns on bearer auth, and PANOSEG_CORS_ORIGINS lists the web origins that may call the service.
    """
    given = {name: value for name, value in locals().items() if value is not None}

    from pydantic import ValidationError

    from panoseg_service.server import run
    from panoseg_service.settings import Settings

    try:
        settings = Settings(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = f"--{name.replace('_', '-')}" if name in given else f"PANOSEG_{name.upper()}"
        raise typer.BadParameter(fault["msg"], param_hint=source) from None
    with reporting_errors():
        run(settings)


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
