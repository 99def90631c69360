"""What the routes of both protocols share: submitting a job, finding it, and waiting for it."""

import asyncio
import hashlib
import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request
from sqlalchemy.exc import IntegrityError

from talkface.app.api.problems import Refusal
from talkface.app.api.sources import Source, fingerprint, gathered
from talkface.app.api.watcher import Watcher
from talkface.app.jobs import outbound
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import Job, Record
from talkface.app.jobs.node import Node
from talkface.app.settings import ServerSettings
from talkface.pipelines.animation import check
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options import Options
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.memory import release_memory

T = TypeVar("T")

QUIET_SECONDS = 1  # without a request with files, after which the memory that they used is given back


class Service:
    def __init__(self, node: Node, settings: ServerSettings) -> None:
        self.node, self.store, self.roster, self.settings = node, node.store, node.roster, settings
        self.watcher = Watcher(node)
        # Requests with files get threads of their own, so that a status poll never waits behind them.
        self.intake = CapacityLimiter(32)
        self.decoding = threading.Semaphore(usable_cpus())
        self._release: asyncio.TimerHandle | None = None

    async def submit(
        self,
        owner: str,
        sources: Mapping[str, Source],
        options: dict[str, Any],
        *,
        attended: bool,
        **fields: Any,
    ) -> Record:
        """Queues a job that is known to be fit to render, or returns the one that its key has made.

        An `attended` caller would wait for ever, so is refused if no worker can run the job.
        """
        if "device" in options:
            raise OptionError("Bad option: device is chosen by each worker, with its --device setting.")
        chosen = Options.parse(options)
        fields |= {"owner": owner, "engine": chosen.engine, "options": chosen.model_dump(exclude_unset=True)}
        return await self._take_in(lambda: self._submit(sources, attended, fields))

    def _submit(self, sources: Mapping[str, Source], attended: bool, fields: dict[str, Any]) -> Record:
        request = [fields, {role: fingerprint(source) for role, source in sources.items()}]
        fields["fingerprint"] = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if earlier := self._earlier(fields):
            return earlier
        self.store.require_room(fields["owner"])
        if attended and (obstacle := self.roster.obstacle(fields["engine"])):
            raise Refusal(503, "engine_unavailable", obstacle)
        if fields.get("webhook_url"):
            outbound.resolve(fields["webhook_url"], self.settings.networks)
        with gathered(sources, self.settings) as inputs:
            with self.decoding:
                check(**inputs.arguments(), limits=self.settings.limits, **fields["options"])
            try:
                job = self.store.create(inputs, **fields)
            except IntegrityError:  # a twin request got there first
                if earlier := self._earlier(fields):
                    return earlier
                raise
        self.node.wake(job.engine)
        return job

    async def examine(self, sources: Mapping[str, Source], work: Callable[[Inputs], T]) -> T:
        """Runs brief `work` on the files, in this process, and keeps none of them."""

        def run() -> T:
            with gathered(sources, self.settings) as inputs, self.decoding:
                return work(inputs)

        return await self._take_in(run)

    async def _take_in(self, work: Callable[[], T]) -> T:
        try:
            return await to_thread.run_sync(work, limiter=self.intake)
        finally:
            if self._release:
                self._release.cancel()
            loop = asyncio.get_running_loop()
            self._release = loop.call_later(QUIET_SECONDS, loop.run_in_executor, None, release_memory)

    def _earlier(self, fields: dict[str, Any]) -> Record | None:
        key = fields.get("idempotency_key")
        job = self.store.with_key(fields["owner"], key) if key else None
        if job and job.fingerprint != fields["fingerprint"]:
            raise Refusal(409, "idempotency_conflict", "This key was used for other input. Use a new key.")
        return job

    def find(self, owner: str, id: str) -> Record:
        job = self.store.get(id) if id.isalnum() else None
        if job is None or job.owner != owner:
            raise Refusal(404, "not_found", "There is no such job. It may have expired or been deleted.")
        return job

    def show(self, *jobs: Record) -> list[Job]:
        notices = {e: self.roster.obstacle(e) for e in {job.engine for job in jobs if job.status == "queued"}}
        return [job.public(notices[job.engine] if job.status == "queued" else None) for job in jobs]

    async def wait(self, request: Request, job: Record, seconds: float | None = None) -> Record:
        """The job at its end, or as it is when time is up, the caller leaves or the server stops."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for newer in self.watcher.follow(job):
                    job = newer
                    if await request.is_disconnected():
                        break
        return job


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _owner(request: Request) -> str:
    return request.state.owner


TheService = Annotated[Service, Depends(_service)]
Owner = Annotated[str, Depends(_owner)]
