"""Prepares a session's portrait or footage, and caches prepared avatars for later sessions."""

import asyncio
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from fastapi import Request

from talkface.app.api.intake.forms import Sources
from talkface.app.api.problems import RETRY_SOON, ApiError, not_in_storage
from talkface.app.api.service import Service, not_found
from talkface.app.jobs.cancellation import canceled_by
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import ACTIVE, JobRecord
from talkface.app.kinds import KINDS
from talkface.app.live.avatar_copies import AvatarCopies, AvatarCopy
from talkface.pipelines.errors import InputError
from talkface.pipelines.live import PreparedAvatar, prepare

CACHE_SECONDS = 600
MAX_CACHED = 8  # This counts prepared avatars.


class _CacheEntry(NamedTuple):
    prepared: PreparedAvatar
    cleanup: ExitStack  # Closing this releases the avatar's local copy.
    expiry: asyncio.Task[None]


class AvatarCache:
    def __init__(self, service: Service, copies: AvatarCopies) -> None:
        self._service, self._copies = service, copies
        # The keys are an avatar's id and options, oldest first.
        self._entries: dict[tuple[str, str], _CacheEntry] = {}

    async def receive_layout_files(self, request: Request, sources: Sources, cleanup: ExitStack) -> Inputs:
        """Keeps a background and a logo until `cleanup` is closed, as a video is read while it plays."""
        folder = Path(cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))

        def keep(inputs: Inputs) -> Inputs:
            kept = Inputs(folder, inputs.names)
            for role in inputs.names:
                inputs.path(role).rename(kept.path(role))
            return kept

        return await self._service.process_files(request, sources, keep) if sources else Inputs(folder, {})

    async def prepare_image(
        self, request: Request, sources: Sources, options: dict[str, Any], layout_files: Inputs
    ) -> PreparedAvatar:
        def prepare_image(inputs: Inputs) -> PreparedAvatar:
            return self._prepare(inputs.path("image"), False, options, layout_files)

        return await self._service.process_files(request, sources, prepare_image)

    async def prepare_avatar(
        self,
        request: Request,
        avatar: JobRecord,
        options: dict[str, Any],
        layout_files: Inputs,
        cleanup: ExitStack,
    ) -> tuple[PreparedAvatar, asyncio.Event]:
        """Returns the prepared avatar, and an event that is set if the avatar is deleted.

        Sessions read the avatar's footage as they play, so its files stay until `cleanup` is closed.
        """
        owner, intake = request.state.owner, self._service.intake
        if avatar.status in ACTIVE:
            raise ApiError(409, "avatar_preparing", "The avatar is not ready yet.", RETRY_SOON)
        copy = cleanup.enter_context(self._copies.hold(avatar.id))
        work = partial(intake.run_cpu, owner, self._fetch_and_prepare, avatar, copy, options, layout_files)
        key = avatar.id, str(sorted(options.items()))
        if not layout_files.names and (entry := self._entries.get(key)):
            return entry.prepared, copy.deleted
        with intake.cancel_if_abandoned(request), canceled_by(copy.deleted.wait()):
            async with copy.preparing:
                if layout_files.names:  # These belong to one session, so the result is not cached.
                    return await work(), copy.deleted
                if key not in self._entries:  # A concurrent request may have prepared it meanwhile.
                    self._add(key, await work())
                return self._entries[key].prepared, copy.deleted
        raise not_found(is_avatar=True)

    def _add(self, key: tuple[str, str], prepared: PreparedAvatar) -> None:
        cleanup = ExitStack()
        copy = cleanup.enter_context(self._copies.hold(key[0]))
        expiry = asyncio.create_task(self._expire(key, copy.deleted))
        self._entries[key] = _CacheEntry(prepared, cleanup, expiry)
        if len(self._entries) > MAX_CACHED:
            oldest = self._entries.pop(next(iter(self._entries)))
            oldest.expiry.cancel()
            oldest.cleanup.close()

    async def _expire(self, key: tuple[str, str], deleted: asyncio.Event) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(deleted.wait(), CACHE_SECONDS)
        self._entries.pop(key).cleanup.close()

    def _fetch_and_prepare(
        self, avatar: JobRecord, copy: AvatarCopy, options: dict[str, Any], layout_files: Inputs
    ) -> PreparedAvatar:
        store, kind = self._service.store, KINDS[avatar.kind]
        inputs = Inputs(copy.folder, avatar.inputs)
        arguments = inputs.arguments() | avatar.options | options
        if kind.prepare:
            arguments["survey"] = copy.folder / avatar.output
        try:
            if not copy.fetched:
                store.fetch(avatar, copy.folder)
                if kind.prepare:
                    store.storage.get(avatar.id, avatar.output, arguments["survey"])
                copy.fetched = True
            return self._prepare(
                arguments.pop(kind.files[0].name), bool(kind.prepare), arguments, layout_files
            )
        except FileNotFoundError:
            raise not_in_storage("avatar") from None
        except InputError as error:
            if copy.deleted.is_set():  # Its files were erased while they were being read.
                raise not_found(is_avatar=True) from None
            raise ApiError(422, error.code, inputs.reword(str(error))) from None

    def _prepare(
        self, path: Path, footage: bool, options: dict[str, Any], layout_files: Inputs
    ) -> PreparedAvatar:
        arguments = options | layout_files.arguments() | self._service.pipeline_arguments
        try:
            return prepare(path, footage=footage, **arguments)
        except InputError as error:
            error.args = (layout_files.reword(str(error)),)
            raise
