"""Keeps local copies of the avatars that live sessions use, and erases a copy when its avatar is deleted."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from sqlalchemy.exc import SQLAlchemyError

from talkface.app.jobs.store import JobStore

DELETION_POLL_SECONDS = 0.5  # This is how often to look for avatars that another server has deleted.


class AvatarCopy:
    """One avatar's files, which its cache entries, reservations and sessions share."""

    def __init__(self) -> None:
        self.folder = Path(mkdtemp())
        self.fetched = False
        self.preparing = asyncio.Lock()  # This is held while the files are fetched or prepared.
        self.deleted = asyncio.Event()
        self.holders = 0

    def erase(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class AvatarCopies:
    """The copies on one server. Only the event loop's thread may use this."""

    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._copies: dict[str, AvatarCopy] = {}  # The keys are the avatars' ids.
        self._polling: asyncio.Task[None] | None = None

    @contextmanager
    def hold(self, avatar_id: str) -> Iterator[AvatarCopy]:
        """Keeps the avatar's copy until its last holder lets go, or the avatar is deleted."""
        if avatar_id not in self._copies:
            self._copies[avatar_id] = AvatarCopy()
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        copy, loop = self._copies[avatar_id], asyncio.get_running_loop()
        copy.holders += 1
        try:
            yield copy
        finally:
            copy.holders -= 1
            if not copy.holders:
                del self._copies[avatar_id]
                with suppress(RuntimeError):  # A server that has stopped empties its whole folder anyway.
                    loop.run_in_executor(None, copy.erase)

    async def erase_deleted(self) -> None:
        """Erases the copies of avatars that the database no longer has, and tells their holders."""
        copies = dict(self._copies)
        # Sessions continue through a database outage, during which nothing can be deleted.
        with suppress(SQLAlchemyError):
            existing = await asyncio.to_thread(self._store.revisions, list(copies)) if copies else {}
            for avatar_id in copies.keys() - existing.keys():
                copies[avatar_id].deleted.set()
                await asyncio.to_thread(copies[avatar_id].erase)

    async def _poll(self) -> None:
        while self._copies:
            await asyncio.sleep(DELETION_POLL_SECONDS)
            await self.erase_deleted()
