"""Prints the commands' JSON results, notes and progress bars."""

import json
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.devices import choose_device

LOG_INTERVAL_SECONDS = 10  # Progress is logged this often when stderr is not a terminal.


def print_json(value: Any) -> None:
    print(json.dumps(value, default=str), flush=True)


def note(text: str) -> None:
    """Prints a line for people on stderr, above the progress bar if there is one."""
    print(text, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(options: Mapping[str, Any] | None = None) -> Iterator[OnProgress]:
    """Yields a callback that shows a bar with the time left on stderr. A log gets an occasional line instead.

    A render is shown with the device that its `options` select.
    """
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
        stage, done, total = str(progress.stage), progress.done, progress.total
        if options is not None and progress.stage is Stage.RENDERING:
            stage += f" on {_device(options)}"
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
        if not terminal and time.monotonic() - logged >= LOG_INTERVAL_SECONDS:
            logged = time.monotonic()
            note(f"{stage}: {task.percentage:.0f}% {left}" if total else stage)

    bar.start()
    try:
        yield show
    finally:
        if terminal:
            bar.stop()


def _device(options: Mapping[str, Any]) -> str:
    from talkface.pipelines.engines import DEFAULT_ENGINE, wanted_device  # The face commands need none.

    return choose_device(wanted_device(options.get("engine", DEFAULT_ENGINE), options.get("device", "auto")))
