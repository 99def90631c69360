"""One stage of a run, spread over child processes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from typing import Any

from talkface.pipelines.errors import WorkerError
from talkface.pipelines.runtime.ahead import read_ahead
from talkface.pipelines.runtime.child import Child, StallError, Work

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}  # there is a process for every core


class Workers:
    """`on_wait` is called often while waiting, and may raise to cancel."""

    def __init__(
        self, stage: str, work: Work, count: int, stall_seconds: float, on_wait: Callable[[], None]
    ) -> None:
        self._stage, self._stall_seconds, self._on_wait = stage, stall_seconds, on_wait
        self._children = [Child(work, ONE_THREAD, quiet=True) for _ in range(count)]

    def map(self, items: Iterable[tuple[str, Any]]) -> Iterator[Any]:
        """The result for each (name, item), in order, with two items a process in flight at most."""
        sent = (
            (name, child, child.submit(item)) for (name, item), child in zip(items, cycle(self._children))
        )
        for name, child, future in read_ahead(sent, 2 * len(self._children) - 1):
            try:
                yield child.result(future, self._stall_seconds, self._on_wait)
            except WorkerError as error:
                how = "stalled" if isinstance(error, StallError) else "failed"
                raise WorkerError(f"{self._stage} {how} on {name}: {error}.") from None

    def close(self) -> None:
        for child in self._children:
            child.close()
