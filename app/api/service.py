"""What the routes of both protocols share: submitting a job, finding it, and waiting for it."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from sqlalchemy.exc import IntegrityError

from talkface.app.api.intake.scheduler import Intake, raise_if_canceled
from talkface.app.api.intake.sources import Source
from talkface.app.api.problems import Refusal
from talkface.app.api.watcher import Watcher
from talkface.app.defaults import WORKERS_OPTIONS, Defaults
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import Job, Record, require_usable
from talkface.app.jobs.node import Node
from talkface.app.jobs.persistence.database import jobs
from talkface.app.jobs.store import Condition
from talkface.app.kinds import KINDS, OPTIONS, SPEAKER_FILES, SPEAKER_OPTIONS, Kind, VideoOptions, kind_of
from talkface.app.settings import ServerSettings
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError

T = TypeVar("T")


class Service:
    def __init__(self, node: Node, settings: ServerSettings, defaults: Defaults) -> None:
        self.node, self.store, self.roster = node, node.store, node.roster
        self.settings, self.defaults = settings, defaults
        # Work that is done while a request waits stops when that request is canceled.
        self.context = Context(settings.limits, settings.models, raise_if_canceled)
        self.watcher = Watcher(node)
        self.intake = Intake(settings, node.stopping)

    async def submit(
        self,
        request: Request,
        sources: Mapping[str, Source],
        options: dict[str, Any],
        avatar_id: str | None = None,
        *,
        needs_worker: bool,
        **fields: Any,
    ) -> Record:
        """Queues a job that is known to be fit to render, or returns the one that its key has made.

        With `needs_worker`, for a caller who would wait for ever, it is refused if no worker can run it.
        """
        owner, intake = request.state.owner, self.intake
        fields["owner"], avatar = owner, None
        if avatar_id:
            fields["avatar"] = avatar_id
            if repeated := await intake.store(owner, lambda: self._repeated(fields, sources, options)):
                return repeated
            avatar = await intake.store(owner, lambda: self.usable_avatar(owner, avatar_id))
        kind = kind_of_request(sources, options, avatar)
        chosen = self.defaults.video_of(kind, options, sources)
        asked = _as_asked(fields, chosen, options)
        options = chosen.model_dump(exclude_unset=True, exclude=set(SPEAKER_OPTIONS) if avatar else None)
        options |= avatar.options if avatar else {}
        check, kept = (
            (kind.check_speaker, kind.speaker_arguments(options))
            if fields.get("is_avatar")
            else (kind.check, options)
        )
        fields |= {"kind": kind.name, "engine": chosen.engine, "options": kept}

        def check_files(inputs: Inputs) -> None:
            files = {kind.files[0].name: None} | inputs.arguments()
            if avatar and kind.prepare:  # its footage is not fetched, so its size comes from the first pass
                files["prepared"] = avatar.result
            models = {} if fields.get("is_avatar") else {"models": self.settings.models}  # for its voices
            try:
                resolve_name(check)(
                    **files, limits=self.settings.limits, on_progress=raise_if_canceled, **models, **options
                )
            except InputError as error:
                if avatar:  # whose files the intake does not know
                    raise type(error)(Inputs(inputs.folder, avatar.inputs).reword(str(error))) from None
                raise

        with intake.while_wanted(request):
            fields["fingerprint"] = await intake.store(owner, lambda: _fingerprint(asked, sources))
            if earlier := await intake.store(owner, lambda: self._admit(fields, needs_worker)):
                return earlier
            if fields.get("webhook_url"):
                await intake.check_webhook(owner, fields["webhook_url"])
            async with intake.gathered(owner, sources) as inputs:
                checked = inputs
                if avatar and not kind.prepare:  # a photo may not suit these options; footage is too large
                    checked = await intake.store(owner, lambda: self._with_avatar(inputs, avatar))
                await intake.compute(owner, lambda: check_files(checked))
                return await intake.store(owner, lambda: self._create(inputs, fields))

    async def examine(
        self,
        request: Request,
        sources: Mapping[str, Source],
        work: Callable[[Inputs], T],
        avatar: Record | None = None,
    ) -> T:
        """Runs brief `work` on the files and the avatar's, in this process, and keeps none of them."""
        owner = request.state.owner
        with self.intake.while_wanted(request):
            async with self.intake.gathered(owner, sources) as inputs:
                if avatar:
                    await self.intake.store(owner, lambda: self._with_avatar(inputs, avatar))
                    inputs.names.update(avatar.inputs)  # so that a refusal names them as they were sent
                return await self.intake.compute(owner, lambda: work(inputs))

    def _admit(self, fields: dict[str, Any], needs_worker: bool) -> Record | None:
        """The refusals that need no file; or the job, if this is a repeat."""
        if earlier := self._earlier(fields):
            return earlier
        self.store.require_room(fields["owner"], fields.get("is_avatar", False))
        if needs_worker and (cause := self.roster.why_unavailable(fields["engine"])):
            raise Refusal(503, "engine_unavailable", cause)
        return None

    def _with_avatar(self, inputs: Inputs, avatar: Record) -> Inputs:
        try:
            self.store.fetch(avatar, inputs.folder)
        except FileNotFoundError:
            raise Refusal(404, "not_found", "The avatar is not in this server's storage.") from None
        return Inputs(inputs.folder, avatar.inputs | inputs.names)

    def _create(self, inputs: Inputs, fields: dict[str, Any]) -> Record:
        try:
            job = self.store.create(inputs, **fields)
        except IntegrityError:  # a twin request got there first
            if earlier := self._earlier(fields):
                return earlier
            raise
        self.node.wake(job.engine)
        return job

    def _repeated(
        self, fields: dict[str, Any], sources: Mapping[str, Source], options: dict[str, Any]
    ) -> Record | None:
        """Finds the job that a request with an avatar repeats, even if that has since failed or gone."""
        job = self._with_same_key(fields)
        if job is None or job.avatar != fields["avatar"]:
            return None
        asked = _as_asked(fields, self.defaults.video_of(KINDS[job.kind], options, sources), options)
        return self._earlier(fields | {"fingerprint": _fingerprint(asked, sources)})

    def _with_same_key(self, fields: dict[str, Any]) -> Record | None:
        key = fields.get("idempotency_key")
        return self.store.with_key(fields["owner"], key) if key else None

    def _earlier(self, fields: dict[str, Any]) -> Record | None:
        job = self._with_same_key(fields)
        if job and job.fingerprint != fields["fingerprint"]:
            raise Refusal(409, "idempotency_conflict", "This key was used for other input. Use a new key.")
        return job

    def find(self, owner: str, id: str, is_avatar: bool = False) -> Record:
        job = self.store.get(id) if id.isalnum() else None
        if job is None or (job.owner, job.is_avatar) != (owner, is_avatar):
            raise not_found(is_avatar)
        return job

    def usable_avatar(self, owner: str, id: str) -> Record:
        return require_usable(self.find(owner, id, is_avatar=True))

    def page(
        self, owner: str, limit: int, after: str | None, *conditions: Condition
    ) -> tuple[list[Record], str | None]:
        """Newest first, and the `after` of the next page if there is one."""
        older = [jobs.c.id < after] if after else []
        found = self.store.find(jobs.c.owner == owner, *older, *conditions, limit=limit + 1)
        return found[:limit], found[limit - 1].id if len(found) > limit else None

    def delete(self, job: Record) -> None:
        self.store.cancel(job)
        self.store.delete(job.id)
        if job.is_avatar:
            self.store.fail_jobs_of(job)

    def show(self, *jobs: Record) -> list[Job]:
        engines = {job.engine for job in jobs if job.status == "queued"}
        notices = {engine: self.roster.why_unavailable(engine) for engine in engines}
        return [job.public(notices[job.engine] if job.status == "queued" else None) for job in jobs]

    async def wait(self, request: Request, job: Record, seconds: float | None = None) -> Record:
        """The job at its end, or as it is when time is up, the caller leaves or the server stops."""
        await request.close()  # its uploads' temporary files
        await request.state.upload_slot.aclose()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for newer in self.watcher.follow(job):
                    job = newer
                    if await request.is_disconnected():
                        break
        if job.is_avatar and job.status == "canceled":  # only its deletion cancels an avatar
            raise not_found(is_avatar=True)
        return job


def not_found(is_avatar: bool) -> Refusal:
    what = "avatar" if is_avatar else "job"
    return Refusal(404, "not_found", f"There is no such {what}. It may have expired or been deleted.")


def kind_of_request(sources: Mapping[str, Source], options: dict[str, Any], avatar: Record | None) -> Kind:
    """Refuses files and options that do not go together."""
    if own := sorted(WORKERS_OPTIONS & options.keys()):
        raise OptionError(f"Bad option: {own[0]} is chosen by each worker, with its --{own[0]} setting.")
    if twice := [name for name in sources if name in options and name in OPTIONS]:
        raise OptionError(f"Bad option: {twice[0]} is given both as a file and as an option.")
    speakers = [kind.files[0].http_name for kind in KINDS.values()]
    if not avatar:
        if sources.keys().isdisjoint(speakers):
            advice = f"With curl, add -F {speakers[0]}=@FILE."
            raise InputError(f"Send a multipart form with a file named {' or '.join(speakers)}. {advice}")
        return kind_of(sources, "http_name")
    given = [*sources, *(name for name, value in options.items() if value is not None)]
    if fixed := next((name for name in given if name in (*speakers, *SPEAKER_FILES, *SPEAKER_OPTIONS)), None):
        raise OptionError(f"Give avatar or {fixed}, not both: an avatar says who speaks.")
    return kind_of([*avatar.inputs, *sources], "http_name")


def _as_asked(fields: dict[str, Any], parsed: VideoOptions, given: dict[str, Any]) -> dict[str, Any]:
    """Describes a request for its fingerprint, with only the options that the caller gave."""
    return fields | {"engine": parsed.engine, "options": parsed.model_dump(include=set(given))}


def _fingerprint(fields: dict[str, Any], sources: Mapping[str, Source]) -> str:
    """Stored with the job: the same request must give the same one in every release."""
    request = [fields, {role: source.fingerprint() for role, source in sources.items()}]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _owner(request: Request) -> str:
    return request.state.owner


TheService = Annotated[Service, Depends(_service)]
Owner = Annotated[str, Depends(_owner)]
