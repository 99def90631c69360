"""Runs one piece of work on another thread, while progress and cancellation stay on the caller's."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from threading import Event
from typing import TypeVar

from talkface.pipelines.context import Context
from talkface.pipelines.progress import Progress, Stage

T = TypeVar("T")

REPORT_SECONDS = 0.1


@contextmanager
def run_in_background(work: Callable[[Context], T], context: Context) -> Iterator[Callable[[], T]]:
    """Starts the work, and yields a function that reports its progress until it can return its result.

    If the block ends first, the work is stopped when it next reports.
    """
    stopped = Event()
    latest: dict[Stage, Progress] = {}  # This has each stage that the work has been through, in order.

    def record(progress: Progress) -> None:
        nonlocal latest
        if stopped.is_set():
            raise CancelledError
        earlier = {stage: report for stage, report in latest.items() if stage is not progress.stage}
        latest = earlier | {progress.stage: progress}  # It is replaced, because another thread reads it.

    def result() -> T:
        shown: dict[Stage, Progress] = {}
        while True:
            finished, _ = wait([future], REPORT_SECONDS)
            reports = list(latest.values())
            for report in reports:
                # No report is repeated, because work that hangs would then seem to be going on.
                if report.stage not in shown or (report is reports[-1] and report is not shown[report.stage]):
                    shown[report.stage] = report
                    context.on_progress(report)
            if finished:
                return future.result()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, replace(context, on_progress=record))
        try:
            yield result
        finally:
            stopped.set()
