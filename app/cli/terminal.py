"""What the commands share: the progress bar, JSON output, and options made from a model."""

import inspect
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talkface.pipelines.progress import OnProgress, Progress

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

Command = Callable[..., None]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

LOG_EVERY = 10  # seconds between progress lines, when stderr is not a terminal


def print_json(value: Any) -> None:
    print(json.dumps(value, default=str), flush=True)


def note(text: str) -> None:
    """A line for people, on stderr, above the progress bar if there is one."""
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar with the time left, on stderr. A log gets a line now and then instead."""
    from rich import progress as columns
    from rich.console import Console

    terminal = sys.stderr.isatty()
    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not terminal,
    )
    logged = time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal logged
        stage, done, total = progress
        if not bar.tasks or bar.tasks[0].description != stage:
            for old in bar.task_ids:
                bar.remove_task(old)
            bar.add_task(stage, total=total or None, first=done, left="")
        task = bar.tasks[0]
        # Rich's own estimate needs two advances, and one denoising step on a CPU takes minutes.
        advance = done - task.fields["first"]
        seconds = (task.elapsed or 0) * (total - done) / advance if total and advance > 0 else None
        left = "" if seconds is None else f"{timedelta(seconds=round(seconds))} left"
        bar.update(task.id, completed=done, total=total or None, left=left)
        if not terminal and time.monotonic() - logged >= LOG_EVERY:
            logged = time.monotonic()
            note(f"{stage}: {task.percentage:.0f}% {left}" if total else stage)

    bar.start()
    try:
        yield show
    finally:
        if terminal:
            bar.stop()


def with_options(model: "type[BaseModel]") -> Callable[[Command], Command]:
    """Turns a command's `**options` into a flag and a TALKFACE_* variable for each field of `model`.

    The command gets only those that the user set, so that the model's defaults and checks apply.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**values: Any) -> None:
            command(**{k: v for k, v in values.items() if v is not None or k not in model.model_fields})

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [_parameter(name, field) for name, field in model.model_fields.items()]
        wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return wrapper

    return decorate


def _parameter(name: str, field: "FieldInfo") -> inspect.Parameter:
    engine = field.json_schema_extra.get("engine") if isinstance(field.json_schema_extra, dict) else None
    default = "" if field.default is None or field.default_factory else f" Default: {field.default}."
    option = typer.Option(
        help=f"{f'({engine}) ' if engine else ''}{field.description or ''}{default}",
        envvar=f"TALKFACE_{name.upper()}",
        show_envvar=False,
    )
    kind: Any = field.annotation
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
