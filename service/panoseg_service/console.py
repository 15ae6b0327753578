"""How the `panoseg` command reports a failure."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from panoseg.errors import PanosegError


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the command with the error's message and a failing status, and no traceback."""
    try:
        yield
    except PanosegError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
