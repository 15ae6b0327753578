"""`panoseg segment`. The work is in `folder`, which is imported late so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

from panoseg.options import Options
from panoseg_service.console import reporting_errors
from panoseg_service.flags import from_flags, with_flags
from panoseg_service.loading import import_library
from panoseg_service.settings import ModelSettings


@with_flags(Options, ModelSettings)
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
    **flags: Any,
) -> None:
    """Label photos, or whole folders of them.

    A rerun skips what is done. The exit status is 1 if anything failed.
    """
    options, settings = from_flags(Options, flags), from_flags(ModelSettings, flags)

    import_library()
    from panoseg_service.folder.discovery import find_items
    from panoseg_service.folder.run import Run

    with reporting_errors():
        failed = Run(out, options, settings, has_depth=depth is not None).over(find_items(photos, depth, normals, out))
    raise typer.Exit(1 if failed else 0)
