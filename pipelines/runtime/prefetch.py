"""Keeping a pool of threads busy, in order and in bounded memory, which `Executor.map` does not."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def map_ahead(pool: Executor, work: Callable[[A], B], items: Iterable[A], count: int) -> Iterator[B]:
    """Each item's result, in order, while the pool works on the next `count`."""
    return (future.result() for future in read_ahead((pool.submit(work, item) for item in items), count))


def read_ahead(items: Iterable[A], count: int) -> Iterator[A]:
    """Each item, once `count` more have been read. A failure to read comes after the items before it."""
    waiting: deque[A] = deque()
    try:
        for item in items:
            waiting.append(item)
            if len(waiting) > count:
                yield waiting.popleft()
    except Exception:
        yield from waiting
        raise
    yield from waiting


@contextmanager
def prefetch(items: Iterable[A]) -> Iterator[Iterator[A]]:
    """The items, each made on another thread while the last is in use. The first is begun at once."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:

        def begin_next() -> Future[list[A]]:
            return pool.submit(list, islice(iterator, 1))

        def results(coming: Future[list[A]]) -> Iterator[A]:
            while made := coming.result():
                coming = begin_next()
                yield from made

        yield results(begin_next())
