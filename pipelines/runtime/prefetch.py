"""Works ahead of a consumer, in order and in bounded memory, which `Executor.map` does not do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(pool: Executor, work: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[R]:
    """Yields each item's result in order, while the pool works on the next `count`."""
    return (future.result() for future in read_ahead((pool.submit(work, item) for item in items), count))


def read_ahead(items: Iterable[T], count: int) -> Iterator[T]:
    """Yields each item once `count` more have been read. An error is raised after the items before it."""
    buffered: deque[T] = deque()
    try:
        for item in items:
            buffered.append(item)
            if len(buffered) > count:
                yield buffered.popleft()
    except Exception:
        yield from buffered
        raise
    yield from buffered


@contextmanager
def prefetch(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """Yields an iterator whose next item is computed on another thread. The first is started at once."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:

        def submit_next() -> Future[list[T]]:
            return pool.submit(list, islice(iterator, 1))

        def results(future: Future[list[T]]) -> Iterator[T]:
            while batch := future.result():
                future = submit_next()
                yield from batch

        yield results(submit_next())
