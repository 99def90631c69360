"""Submits, finds and waits for jobs, on behalf of both the /v1 routes and cog's routes."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import Depends, Request
from sqlalchemy.exc import IntegrityError

from talkface.app.api.intake.scheduler import Intake, raise_if_canceled
from talkface.app.api.intake.sources import Source
from talkface.app.api.problems import ApiError, not_in_storage
from talkface.app.api.watcher import JobWatcher
from talkface.app.defaults import WORKERS_OPTIONS, Defaults, refuse_operator_options
from talkface.app.jobs.inputs import EXTRA_FILES, Inputs, is_extra
from talkface.app.jobs.job import Job, JobRecord, require_usable
from talkface.app.jobs.node import Node
from talkface.app.jobs.persistence.database import jobs
from talkface.app.jobs.store import Condition
from talkface.app.kinds import (
    KINDS,
    OPTIONS,
    SOURCE,
    SPEAKER_FILES,
    SPEAKER_KINDS,
    SPEAKER_OPTIONS,
    Kind,
    VideoOptions,
    given_names,
    kind_of,
)
from talkface.app.settings import ServerSettings
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError

T = TypeVar("T")


class Service:
    """The state and operations that routes share. Each server has one."""

    def __init__(self, node: Node, settings: ServerSettings, defaults: Defaults) -> None:
        self.node, self.store, self.registry = node, node.store, node.registry
        self.settings, self.defaults = settings, defaults
        # Work that is done while a request waits stops when that request is canceled.
        self.context = Context(settings.limits, settings.models, raise_if_canceled)
        self.pipeline_arguments = vars(self.context)  # The public functions take its fields by name.
        self.watcher = JobWatcher(node)
        self.intake = Intake(settings, node.stopping)

    async def submit(
        self,
        request: Request,
        sources: Mapping[str, Source],
        given: dict[str, Any],
        avatar_id: str | None = None,
        *,
        needs_worker: bool,
        **fields: Any,
    ) -> JobRecord:
        """Validates a request and queues its job, or returns the job that its idempotency key already has.

        `fields` are columns of the job's row. A caller who would wait for the job without a time limit
        passes `needs_worker`, and is then refused if no worker can run it.
        """
        owner, intake = request.state.owner, self.intake
        fields["owner"] = owner
        avatar = None
        if avatar_id:
            fields["avatar"] = avatar_id
            if original := await intake.run_io(
                owner, self._find_original_with_avatar, fields, sources, given
            ):
                return original
            avatar = await intake.run_io(owner, self.usable_avatar, owner, avatar_id)
        kind = kind_of_request(sources, given, avatar)
        parsed = self.defaults.video_of(kind, given, _given_files(sources))
        description = _describe_request(fields, parsed, given)
        options = parsed.model_dump(exclude_unset=True, exclude=set(SPEAKER_OPTIONS) if avatar else None)
        options |= avatar.options if avatar else {}
        fields |= {"kind": kind.name, "engine": parsed.engine, "options": options}
        check = kind.check
        if fields.get("is_avatar"):
            check, fields["options"] = kind.check_speaker, kind.speaker_arguments(options)

        def check_files(inputs: Inputs) -> None:
            files = {kind.files[0].name: None} | inputs.arguments()
            if avatar and kind.prepare:  # Its footage is not fetched, so its size comes from the first pass.
                files["prepared"] = avatar.result
            services = kind.applicable_defaults(self.settings.operator_options, given_names(options | files))
            try:
                resolve_name(check)(**files, **options, **services, **self.pipeline_arguments)
            except InputError as error:
                if avatar:  # The intake rewords only the names of the request's own files.
                    raise type(error)(Inputs(inputs.folder, avatar.inputs).reword(str(error))) from None
                raise

        with intake.cancel_if_abandoned(request):
            fields["fingerprint"] = await intake.run_io(owner, _fingerprint, description, sources)
            if original := await intake.run_io(owner, self._admit, fields, needs_worker):
                return original
            if fields.get("webhook_url"):
                await intake.check_webhook(owner, fields["webhook_url"])
            async with intake.receive_files(owner, sources) as inputs:
                checked = inputs
                # An avatar is checked again with these options. A dub needs only its first pass.
                if avatar and not kind.prepare:
                    checked = await intake.run_io(owner, self._fetch_avatar, inputs, avatar)
                await intake.run_cpu(owner, check_files, checked)
                return await intake.run_io(owner, self._create, inputs, fields)

    async def process_files(
        self,
        request: Request,
        sources: Mapping[str, Source],
        work: Callable[[Inputs], T],
        avatar: JobRecord | None = None,
        turn: AbstractAsyncContextManager[object] | None = None,
    ) -> T:
        """Runs brief `work` in this process on the request's files and the avatar's, and keeps no file.

        The work first waits for its `turn`, if it has one, and holds no other slot meanwhile.
        """
        owner = request.state.owner
        with self.intake.cancel_if_abandoned(request):
            async with self.intake.receive_files(owner, sources) as inputs:
                if avatar:
                    await self.intake.run_io(owner, self._fetch_avatar, inputs, avatar)
                    inputs.names.update(avatar.inputs)  # An error then names these files as they were sent.
                async with turn or nullcontext():
                    return await self.intake.run_cpu(owner, work, inputs)

    def pipeline_arguments_for(self, max_seconds: float) -> dict[str, Any]:
        """Returns `pipeline_arguments` for work that a caller waits for, whose sound must be shorter."""
        limits = self.context.limits
        return self.pipeline_arguments | {"limits": replace(limits, seconds=min(limits.seconds, max_seconds))}

    def _admit(self, fields: dict[str, Any], needs_worker: bool) -> JobRecord | None:
        """Makes the checks that need no file. Returns the original job if the request is a repeat."""
        if original := self._find_original(fields):
            return original
        self.store.check_capacity(fields["owner"], fields.get("is_avatar", False))
        if needs_worker and (cause := self.registry.why_unavailable(fields["engine"])):
            raise ApiError(503, "engine_unavailable", cause)
        return None

    def _fetch_avatar(self, inputs: Inputs, avatar: JobRecord) -> Inputs:
        """Copies the avatar's files beside the request's, and returns all of them."""
        try:
            self.store.fetch(avatar, inputs.folder)
        except FileNotFoundError:
            raise not_in_storage("avatar") from None
        return Inputs(inputs.folder, avatar.inputs | inputs.names)

    def _create(self, inputs: Inputs, fields: dict[str, Any]) -> JobRecord:
        try:
            job = self.store.create(inputs, **fields)
        except IntegrityError:  # A concurrent request with the same idempotency key was first.
            if original := self._find_original(fields):
                return original
            raise
        self.node.wake(job.engine)
        return job

    def _find_original_with_avatar(
        self, fields: dict[str, Any], sources: Mapping[str, Source], options: dict[str, Any]
    ) -> JobRecord | None:
        """Finds the job that a request repeats, even if its avatar has since failed or been deleted."""
        job = self._find_by_key(fields)
        if job is None or job.avatar != fields["avatar"]:
            return None
        parsed = self.defaults.video_of(KINDS[job.kind], options, _given_files(sources))
        description = _describe_request(fields, parsed, options)
        return self._find_original(fields | {"fingerprint": _fingerprint(description, sources)})

    def _find_by_key(self, fields: dict[str, Any]) -> JobRecord | None:
        key = fields.get("idempotency_key")
        return self.store.with_key(fields["owner"], key) if key else None

    def _find_original(self, fields: dict[str, Any]) -> JobRecord | None:
        """Returns the job that has this idempotency key, and refuses a key that had other input."""
        job = self._find_by_key(fields)
        if job and job.fingerprint != fields["fingerprint"]:
            raise ApiError(409, "idempotency_conflict", "This key was used for other input. Use a new key.")
        return job

    def find(self, owner: str, id: str, is_avatar: bool = False) -> JobRecord:
        """Returns the owner's job or avatar, or raises a 404 error."""
        job = self.store.get(id) if id.isalnum() else None
        if job is None or (job.owner, job.is_avatar) != (owner, is_avatar):
            raise not_found(is_avatar)
        return job

    def usable_avatar(self, owner: str, id: str) -> JobRecord:
        return require_usable(self.find(owner, id, is_avatar=True))

    def page(
        self, owner: str, limit: int, after: str | None, *conditions: Condition
    ) -> tuple[list[JobRecord], str | None]:
        """Returns a page of jobs, newest first, and the cursor of the next page if there is one."""
        older = [jobs.c.id < after] if after else []
        found = self.store.find(jobs.c.owner == owner, *older, *conditions, limit=limit + 1)
        return found[:limit], found[limit - 1].id if len(found) > limit else None

    def delete(self, job: JobRecord) -> None:
        self.store.cancel(job)
        self.store.delete(job.id)
        if job.is_avatar:
            self.store.fail_jobs_of(job)

    def describe(self, *jobs: JobRecord) -> list[Job]:
        """Returns the jobs as callers see them, with a notice on those that no worker can run."""
        engines = {job.engine for job in jobs if job.status == "queued"}
        notices = {engine: self.registry.why_unavailable(engine) for engine in engines}
        return [job.public(notices[job.engine] if job.status == "queued" else None) for job in jobs]

    async def describe_one(self, job: JobRecord) -> Job:
        """Does what `describe` does, for one job and without blocking the event loop."""
        return (await to_thread.run_sync(self.describe, job))[0] if job.status == "queued" else job.public()

    async def wait(self, request: Request, job: JobRecord, seconds: float | None = None) -> JobRecord:
        """Returns the job when it ends, `seconds` have passed, the caller leaves or the server stops.

        With None there is no time limit, and with 0 the job is returned at once.
        """
        if seconds == 0:
            return job
        await request.close()  # This deletes the temporary files of its uploads.
        await request.state.upload_slot.aclose()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for newer in self.watcher.follow(job):
                    job = newer
                    if await request.is_disconnected():
                        break
        if job.is_avatar and job.status == "canceled":  # An avatar is canceled only by its deletion.
            raise not_found(is_avatar=True)
        return job


def not_found(is_avatar: bool) -> ApiError:
    what = "avatar" if is_avatar else "job"
    return ApiError(404, "not_found", f"There is no such {what}. It may have expired or been deleted.")


def kind_of_request(sources: Mapping[str, Source], options: dict[str, Any], avatar: JobRecord | None) -> Kind:
    """Returns the kind of video that is asked for, and refuses files and options that conflict."""
    refuse_operator_options(options)
    if name := min(WORKERS_OPTIONS & options.keys(), default=None):
        raise OptionError(f"Bad option: {name} is chosen by each worker, with its --{name} setting.")
    if twice := [name for name in sources if name in options and name in OPTIONS]:
        raise OptionError(f"Bad option: {twice[0]} is given both as a file and as an option.")
    files = [role for role in sources if not is_extra(role)]
    if SOURCE.http_name not in files and len(files) < len(sources):
        raise OptionError(f"Only a {SOURCE.http_name} takes {EXTRA_FILES}.")
    speakers = [kind.files[0].http_name for kind in SPEAKER_KINDS]
    if avatar:
        given = [*files, *(name for name, value in options.items() if value is not None)]
        fixed_names = (*speakers, *SPEAKER_FILES, *SPEAKER_OPTIONS)
        if fixed := next((name for name in given if name in fixed_names), None):
            raise OptionError(f"Give avatar or {fixed}, not both: an avatar says who speaks.")
        return kind_of([*avatar.inputs, *files], "http_name")
    if sources.keys().isdisjoint(speakers):
        if SOURCE.http_name not in files:
            advice = f"With curl, add -F {speakers[0]}=@FILE."
            raise InputError(f"Send a multipart form with a file named {' or '.join(speakers)}. {advice}")
        if not options.get("speaker"):
            raise InputError(f"Give a presenter: {', '.join(speakers)}, avatar, or a speaker for each name.")
    return kind_of(files, "http_name")


def _given_files(sources: Mapping[str, Source]) -> list[str]:
    return given_names({role: source.name for role, source in sources.items()})


def _describe_request(fields: dict[str, Any], parsed: VideoOptions, given: dict[str, Any]) -> dict[str, Any]:
    """Describes a request for its fingerprint, with only the options that the caller gave."""
    return fields | {"engine": parsed.engine, "options": parsed.model_dump(include=set(given))}


def _fingerprint(fields: dict[str, Any], sources: Mapping[str, Source]) -> str:
    """Hashes a request. The hash is stored with the job, so it must be the same in every release."""
    digests = {role: source.fingerprint() for role, source in sources.items()}
    # A presentation finds its files by their names, so those matter too.
    names = [source.name for role, source in sources.items() if is_extra(role)]
    request = [fields, digests, *names]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _owner(request: Request) -> str:
    return request.state.owner


ServiceDep = Annotated[Service, Depends(_service)]
Owner = Annotated[str, Depends(_owner)]
