"""Runs one piece of work on another thread, while progress and cancellation stay on the caller's."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from threading import Event
from typing import TypeVar

from talkface.pipelines.context import Context
from talkface.pipelines.progress import Progress

T = TypeVar("T")

REPORT_SECONDS = 0.1


@contextmanager
def run_in_background(work: Callable[[Context], T], context: Context) -> Iterator[Callable[[], T]]:
    """Starts the work, and yields a function that reports its progress until it can return its result.

    If the block ends first, the work is stopped when it next reports.
    """
    stopped = Event()
    latest: Progress | None = None

    def record(progress: Progress) -> None:
        nonlocal latest
        if stopped.is_set():
            raise CancelledError
        latest = progress

    def result() -> T:
        while True:
            finished, _ = wait([future], REPORT_SECONDS)
            if latest:
                context.on_progress(latest)
            if finished:
                return future.result()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, replace(context, on_progress=record))
        try:
            yield result
        finally:
            stopped.set()
