"""Limits the memory that all the pictures open in this process may take together."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition, get_ident

WAIT_SECONDS = 0.2  # `on_wait` is called at this interval.


class MemoryBudget:
    """Grants memory to threads in order of arrival, so that small pictures cannot starve a large one."""

    def __init__(self) -> None:
        self._reservations: list[tuple[int, int]] = []  # (thread id, bytes)
        self._waiting: deque[int] = deque()  # These are thread ids.
        self._changed = Condition()

    @contextmanager
    def reserve(self, size: int, limit: int, on_wait: Callable[[], None]) -> Iterator[None]:
        """Waits until `size` more bytes fit within `limit`. To give up, raise from `on_wait`.

        A thread that already holds some does not wait, because it could be waiting for itself.
        """
        thread = get_ident()
        with self._changed:
            self._waiting.append(thread)
        try:
            while not self._try_reserve(thread, size, limit):
                on_wait()
        finally:
            with self._changed:
                self._waiting.remove(thread)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._reservations.remove((thread, size))
                self._changed.notify_all()

    def _try_reserve(self, thread: int, size: int, limit: int) -> bool:
        def can_proceed() -> bool:
            fits = size + sum(reserved for _, reserved in self._reservations) <= limit
            already_holds = any(holder == thread for holder, _ in self._reservations)
            return already_holds or (fits and self._waiting[0] == thread)

        with self._changed:
            if taken := self._changed.wait_for(can_proceed, WAIT_SECONDS):
                self._reservations.append((thread, size))
            return taken


DECODE_BUDGET = MemoryBudget()
