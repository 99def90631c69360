"""Keeping a pool of threads busy, in order and in bounded memory, which `Executor.map` does not."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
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
