"""Lets requests wait for jobs. A single periodic query serves all of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from talkface.app.jobs.job import ACTIVE, JobRecord
from talkface.app.jobs.node import Node

# A job's notice and its caller's connection can change while its row does not, so waits wake this often.
REFRESH_SECONDS = 2
POLL_SPEEDUP = 4  # Jobs are polled this many times as often as the queue, because a caller is waiting.


class JobWatcher:
    def __init__(self, node: Node) -> None:
        self.node = node
        self._watched: dict[asyncio.Event, JobRecord] = {}
        self._task: asyncio.Task[None] | None = None

    async def follow(self, job: JobRecord) -> AsyncIterator[JobRecord]:
        """Yields the job now and at each change, until it ends or is deleted, or the server stops."""
        yield job
        while job.status in ACTIVE and not self.node.stopping.is_set():
            await self._changed(job)
            with suppress(SQLAlchemyError):  # The job survives a database outage, so the wait does too.
                newer = await asyncio.to_thread(self.node.store.get, job.id)
                # A deletion cancels the job first, but its row may be gone before that is seen.
                job = newer or job.model_copy(update={"status": "canceled", "stage": None})
            yield job

    async def _changed(self, job: JobRecord) -> None:
        event = asyncio.Event()
        self._watched[event] = job
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), REFRESH_SECONDS)
        finally:
            del self._watched[event]

    async def _watch(self) -> None:
        while watched := dict(self._watched):
            with suppress(SQLAlchemyError):
                ids = {job.id for job in watched.values()}
                revisions = await asyncio.to_thread(self.node.store.revisions, ids)
                for event, job in watched.items():
                    if revisions.get(job.id) != job.revision:
                        event.set()
            await asyncio.sleep(self.node.settings.poll_seconds / POLL_SPEEDUP)
