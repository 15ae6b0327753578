"""A pydantic model's fields as options of a command, so that names, defaults and help are stated once."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo


def with_flags[Command: Callable[..., None]](*models: type[BaseModel]) -> Callable[[Command], Command]:
    """Give a command that takes `**flags` a `--dashed-option` for each field that is not marked `exclude`.

    An option that is left out is None, which leaves the choice to the model and so to the environment.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        flags = [_flag(*item) for model in models for item in model.model_fields.items() if not item[1].exclude]
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        return command

    return decorate


def from_flags[Model: BaseModel](model: type[Model], flags: Mapping[str, Any]) -> Model:
    """The model, with its own defaults for what was left out. A wrong value ends the command with status 2."""
    given = {name: value for name, value in flags.items() if value is not None and name in model.model_fields}
    try:
        return model(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = _dashed(name) if name in given else f"PANOSEG_{name.upper()}"
        raise typer.BadParameter(fault["msg"].removeprefix("Value error, "), param_hint=source) from None


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    """Typer reads switches, choices and repeated options. The rest is text for the model to parse, as over HTTP."""
    known = field.annotation is bool or get_origin(field.annotation) in (Literal, list)
    kind: Any = field.annotation if known else str
    default = ", ".join(field.default) if isinstance(field.default, list) else field.default
    option = typer.Option(
        _dashed(name) + (f"/--no-{name}" if default is True else ""),
        help=field.description,
        metavar=None if known else name.rpartition("_")[2].upper(),
        show_default=default is not None and kind is not bool and str(default),
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _dashed(name: str) -> str:
    return f"--{name.replace('_', '-')}"
