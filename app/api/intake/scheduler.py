"""Runs the work that a request needs before its response, with time limits and fair shares between keys."""

import asyncio
import math
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar, TypeVarTuple

import anyio
from anyio import from_thread, to_thread
from fastapi import Request

from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.intake.sources import Source, Upload
from talkface.app.api.problems import ApiError, disconnected, server_stopping, too_large
from talkface.app.jobs import outbound
from talkface.app.jobs.cancellation import canceled_by, until_set
from talkface.app.jobs.inputs import Inputs
from talkface.app.settings import ServerSettings
from talkface.pipelines.errors import InputError
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.memory import release_memory

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

NETWORK_SLOTS = 32  # These are for downloads and look-ups of the URLs that callers give.
STORAGE_SLOTS = 16  # These are for hashing, copying and storing files.
QUIET_SECONDS = 1  # Memory is returned to the system after this long without a request that has files.


def raise_if_canceled(*_: object) -> None:
    """Raises if the request was canceled. Work on the intake's threads takes it as `on_progress`."""
    from_thread.check_cancelled()


class Intake:
    def __init__(self, settings: ServerSettings, stopping: threading.Event) -> None:
        self.settings, self.stopping = settings, stopping
        self._network, self._storage = FairSlots(NETWORK_SLOTS), FairSlots(STORAGE_SLOTS)
        self._cpus = FairSlots(usable_cpus())
        # These threads are separate from the server's, so that a status poll never waits behind files.
        self._threads = anyio.CapacityLimiter(math.inf)
        self._release: asyncio.TimerHandle | None = None

    @contextmanager
    def cancel_if_abandoned(self, request: Request) -> Iterator[None]:
        """Cancels the block if the caller leaves or the server stops. The body must have been read."""
        try:
            with canceled_by(_until_disconnected(request), until_set(self.stopping)) as scope:
                yield
        finally:
            self._release_memory_when_quiet()
        if scope.cancelled_caught:
            raise server_stopping() if self.stopping.is_set() else disconnected()

    async def run_io(self, owner: str, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Runs work that waits for the disk, the database or the bucket."""
        async with self._storage.slot(owner):
            return await to_thread.run_sync(work, *arguments, limiter=self._threads)

    async def run_cpu(self, owner: str, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Runs work that decodes the caller's files, within the time limit for intake."""
        seconds = self.settings.intake_seconds
        async with self._cpus.slot(owner):
            with anyio.move_on_after(seconds):
                return await to_thread.run_sync(work, *arguments, limiter=self._threads)
        detail = f"Examining the files took more than {seconds:g} s. Send smaller ones, or try again later."
        raise ApiError(503, "timed_out", detail)

    async def check_webhook(self, owner: str, url: str) -> None:
        async with self._network.slot(owner):
            try:
                await outbound.check_url(url, self.settings.networks, self.settings.network_seconds)
            except outbound.UrlError as error:
                raise ApiError(422, error.code, f"webhook: {error}", field="webhook") from None

    @asynccontextmanager
    async def receive_files(self, owner: str, sources: Mapping[str, Source]) -> AsyncIterator[Inputs]:
        """Saves the files in a temporary folder. An error from the block names them as their sender did."""
        folder = TemporaryDirectory()
        inputs = Inputs(Path(folder.name), {role: source.name for role, source in sources.items()})
        try:
            remaining_bytes = self.settings.max_upload_bytes
            for role, source in sources.items():
                remaining_bytes -= await self._save(owner, source, inputs.path(role), remaining_bytes)
                if remaining_bytes < 0:
                    raise too_large(self.settings.max_upload_bytes)
            yield inputs
        except InputError as error:
            named = (source.field for role, source in sources.items() if inputs.path(role).name in str(error))
            raise ApiError(422, error.code, inputs.reword(str(error)), field=next(named, None)) from None
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(folder.cleanup, limiter=self._threads)

    async def _save(self, owner: str, source: Source, path: Path, remaining_bytes: int) -> int:
        """Returns the number of bytes written. A download stops once it exceeds `remaining_bytes`."""
        if isinstance(source, Upload):
            return await self.run_io(owner, source.save, path)
        async with self._network.slot(owner):
            return await source.save(path, remaining_bytes, self.settings)

    def _release_memory_when_quiet(self) -> None:
        if self._release:
            self._release.cancel()
        loop = asyncio.get_running_loop()
        self._release = loop.call_later(QUIET_SECONDS, loop.run_in_executor, None, release_memory)


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
