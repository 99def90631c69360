"""Shares a limited resource between API keys, so that no key waits for another."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairSlots:
    """Each key that wants slots may hold an equal share of `total`, and at least one.

    A newcomer gets its share at once. The others' shares shrink as their work ends, so `total` can be
    passed for a time. Within a key, the order is first come, first served.
    """

    def __init__(self, total: int) -> None:
        self.total = total
        # Each key's requests are listed oldest first. An event is set once its request has a slot.
        self._requests: dict[str, list[asyncio.Event]] = {}

    @asynccontextmanager
    async def slot(self, owner: str) -> AsyncIterator[None]:
        granted = asyncio.Event()
        self._requests.setdefault(owner, []).append(granted)
        try:
            self._grant()
            await granted.wait()
            yield
        finally:
            self._requests[owner].remove(granted)
            if not self._requests[owner]:
                del self._requests[owner]
            self._grant()

    def _grant(self) -> None:
        for requests in self._requests.values():
            for granted in requests[: max(1, self.total // len(self._requests))]:
                granted.set()
