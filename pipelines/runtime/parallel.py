"""Works on several items at once, while progress, errors and cancellation stay on the caller's thread."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from talkface.pipelines.context import Context
from talkface.pipelines.runtime.background import run_in_background
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.prefetch import read_ahead

T = TypeVar("T")
R = TypeVar("R")


def map_in_background(
    work: Callable[[T, Context], R], items: Iterable[T], context: Context, max_threads: int
) -> Generator[tuple[T, Callable[[], R]]]:
    """Yields each item in order, with a function that waits for its result or raises its error.

    That function must be called before the next item is asked for. Closing the generator stops the work.
    """
    if (threads := min(max_threads, usable_cpus())) == 1:  # A new thread would only take more memory.
        yield from ((item, partial(work, item, context)) for item in items)
        return
    running: deque[ExitStack] = deque()

    def start(item: T) -> tuple[T, Callable[[], R]]:
        running.append(stack := ExitStack())
        return item, stack.enter_context(run_in_background(partial(work, item), context))

    try:
        for started in read_ahead(map(start, items), threads - 1):
            yield started
            running.popleft().close()
    finally:
        for stack in running:
            stack.close()
