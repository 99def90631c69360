"""Declares the flags that commands share, and makes flags from the fields of an options model."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from talkface.pipelines.options.base import is_list, split_list
from talkface.pipelines.options.files import InputFile
from talkface.pipelines.runtime.inference.providers import MIGRAPHX_UNTIMED

Command = Callable[..., None]

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Mark = Annotated[bool, typer.Option(envvar="TALKFACE_MARK", help="Mark each video as AI-generated.")]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Replace a caption file that talkface did not write, or that was edited."
    ),
]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--models", envvar="TALKFACE_MODELS", file_okay=False, help="A folder of models, searched first."
    ),
]


def with_options(*models: type[BaseModel]) -> Callable[[Command], Command]:
    """Turns a command's `**options` into a flag and a TALKFACE_* variable for each field of `models`.

    The command gets only those that the user set, so that the model's defaults and checks apply.
    A flag that the command declares itself stays as it is.
    """
    fields: dict[str, FieldInfo] = {}
    for model in models:
        fields |= {name: field for name, field in model.model_fields.items() if name not in fields}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            if values.get("fast_start"):
                os.environ[MIGRAPHX_UNTIMED] = "1"
            command(**{k: v for k, v in values.items() if v is not None or k not in fields})

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        declared = {parameter.name for parameter in own}
        added = [_parameter(name, field) for name, field in fields.items() if name not in declared]
        wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return wrapper

    return decorate


def variable_of(option: str) -> str:
    return f"TALKFACE_{option.upper()}"


def split_variables(
    values: Mapping[str, Any], names: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Takes those of the named options that variables set out of a command's values, and returns both.

    A variable may be meant for another command, so one that does not apply is dropped. A flag is refused.
    """
    from_variables = {
        name: text
        for name in names
        if (text := os.environ.get(variable_of(name))) and values.get(name) == text
    }
    return {name: value for name, value in values.items() if name not in from_variables}, from_variables


def with_files(files: Sequence[InputFile]) -> Callable[[Command], Command]:
    """Gives a command an argument or a flag for each of the files, which reach it as keywords."""

    def decorate(command: Command) -> Command:
        added = (_file_parameter(file) for file in files if not file.or_option)  # Its option takes it.
        own = inspect.signature(command).parameters.values()
        ordered = sorted([*added, *own], key=lambda parameter: parameter.kind)
        command.__signature__ = inspect.Signature(ordered)  # type: ignore[attr-defined]
        return command

    return decorate


def _file_parameter(file: InputFile) -> inspect.Parameter:
    declared = (typer.Argument if file.positional else typer.Option)(help=file.description)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if file.positional else inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if file.required else None
    return inspect.Parameter(file.name, kind, default=default, annotation=Annotated[Path | None, declared])


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    engine = field.json_schema_extra.get("engine") if isinstance(field.json_schema_extra, dict) else None
    default = "" if field.default is None or field.default_factory else f" Default: {field.default}."
    note = " It can be repeated." if is_list(field) else default
    option = typer.Option(
        help=f"{f'({engine}) ' if engine else ''}{field.description or ''}{note}",
        callback=_read_list if is_list(field) else None,
        envvar=variable_of(name),
        show_envvar=False,
    )
    kind: Any = list[str] if is_list(field) else field.annotation  # The model checks a list's items.
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _read_list(context: typer.Context, parameter: typer.CallbackParam, values: list[str] | None) -> Any:
    """Divides a list's variable as a cell is divided. Typer would divide it at every space."""
    source = context.get_parameter_source(str(parameter.name))
    if source and source.name == "ENVIRONMENT":
        return split_list(os.environ[str(parameter.envvar)])
    return values or None
