"""The memory that the pictures open in this process may take together."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition, get_ident

WAIT_SECONDS = 0.2  # between calls of `on_wait`


class Budget:
    """Serves in order of arrival, so that small pictures cannot starve a large one."""

    def __init__(self) -> None:
        self._held: list[tuple[int, int]] = []  # thread, bytes
        self._waiting: deque[int] = deque()  # threads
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
            while not self._take(thread, size, limit):
                on_wait()
        finally:
            with self._changed:
                self._waiting.remove(thread)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._held.remove((thread, size))
                self._changed.notify_all()

    def _take(self, thread: int, size: int, limit: int) -> bool:
        def may_go() -> bool:
            fits = size + sum(held for _, held in self._held) <= limit
            return (fits and self._waiting[0] == thread) or any(holder == thread for holder, _ in self._held)

        with self._changed:
            if taken := self._changed.wait_for(may_go, WAIT_SECONDS):
                self._held.append((thread, size))
            return taken


PICTURES = Budget()
