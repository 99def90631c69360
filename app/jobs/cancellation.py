"""Ends asynchronous work that is no longer wanted."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from anyio import CancelScope

STOP_POLL_SECONDS = 0.25


async def until_set(event: threading.Event) -> None:
    while not event.is_set():
        await asyncio.sleep(STOP_POLL_SECONDS)


@contextmanager
def canceled_by(*signals: Coroutine[Any, Any, object]) -> Iterator[CancelScope]:
    """Leaves the block, without an error, as soon as one of the coroutines returns."""
    with CancelScope() as scope:
        tasks = [asyncio.create_task(signal) for signal in signals]
        for task in tasks:
            task.add_done_callback(lambda _: scope.cancel())
        try:
            yield scope
        finally:
            for task in tasks:
                task.cancel()
