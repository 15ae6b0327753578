"""`panoseg segment`. The work is in `folder`, which is imported late so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

from panoseg.options import MAX_MEGABYTES, MAX_MEGAPIXELS, BackendName, Options, Precision
from panoseg_service.console import reporting_errors
from panoseg_service.flags import from_flags, with_flags


@with_flags(Options)
def segment(
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTO_OR_FOLDER...", help="Panoramas, or folders to search for them.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.", file_okay=False)],
    depth: Annotated[
        Path | None, typer.Option(help="One photo's depth map, or a folder of them paired by name.", exists=True)
    ] = None,
    normals: Annotated[
        Path | None, typer.Option(help="One photo's normals, or a folder of them paired by name.", exists=True)
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    backend: Annotated[BackendName, typer.Option(help="What runs the network.")] = "torch",
    precision: Annotated[Precision, typer.Option(help="fp32 is the exact path.")] = "auto",
    max_megapixels: Annotated[int, typer.Option(help="The largest picture.", min=1)] = MAX_MEGAPIXELS,
    max_megabytes: Annotated[int, typer.Option(help="The largest file.", min=1)] = MAX_MEGABYTES,
    **flags: Any,
) -> None:
    """Label photos, or whole folders of them.

    A rerun skips what is done. The exit status is 1 if any photo failed.
    """
    options = from_flags(Options, flags)

    from panoseg.inputs import Limits
    from panoseg_service.folder.discovery import find_items
    from panoseg_service.folder.run import run

    with reporting_errors():
        items = find_items(photos, depth, normals, out)
        failed = run(items, out, options, device, backend, precision, Limits(max_megapixels, max_megabytes))
    raise typer.Exit(1 if failed else 0)
