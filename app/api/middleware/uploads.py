"""Limits how many request bodies are read at once, and ends an upload that stalls."""

import threading
import time
from contextlib import AsyncExitStack

import anyio
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.problems import ApiError, server_stopping
from talkface.app.jobs.cancellation import STOP_POLL_SECONDS

# Each upload may hold a few megabytes of memory, and its files, until it has been checked.
UPLOAD_SLOTS = 128
# An upload that sends less than this within the time-out has stalled, so a trickle cannot keep its slot.
MIN_PROGRESS_BYTES = 2**15


class UploadLimiter:
    """Makes a key's requests wait, unread, while it has used its share of the upload slots.

    A route that goes on to wait for a job frees its slot by closing `state.upload_slot`.
    """

    def __init__(self, app: ASGIApp, seconds: float, stopping: threading.Event) -> None:
        self.app, self.seconds, self.stopping = app, seconds, stopping
        self.slots = FairSlots(UPLOAD_SLOTS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, state = Headers(scope=scope), scope["state"]
        async with AsyncExitStack() as state["upload_slot"]:
            if int(headers.get("content-length", 0)) or "transfer-encoding" in headers:
                await state["upload_slot"].enter_async_context(self.slots.slot(state["owner"]))
                receive = _TimedReceive(receive, self.seconds, self.stopping)
            await self.app(scope, receive, send)


class _TimedReceive:
    """Wraps ASGI's `receive` with a time-out, which counts only the time spent waiting for the caller."""

    def __init__(self, receive: Receive, seconds: float, stopping: threading.Event) -> None:
        self._receive, self._seconds, self._stopping = receive, seconds, stopping
        self._waited, self._received = 0.0, 0  # Both are counted since the last progress.
        self._more = True

    async def __call__(self) -> Message:
        if not self._more:
            return await self._receive()  # The body is complete, so this only waits for a disconnection.
        while not self._stopping.is_set():
            if self._waited > self._seconds:
                detail = (
                    f"The upload stalled: under {MIN_PROGRESS_BYTES >> 10} kB came in {self._seconds:g} s."
                )
                raise ApiError(408, "upload_stalled", detail, {"Connection": "close"})
            if message := await self._poll():
                return message
        raise server_stopping()

    async def _poll(self) -> Message | None:
        began, message = time.monotonic(), None
        with anyio.move_on_after(STOP_POLL_SECONDS):
            message = await self._receive()
        self._waited += time.monotonic() - began
        if message:
            self._more = message.get("more_body", False)
            self._received += len(message.get("body", b""))
        if self._received >= MIN_PROGRESS_BYTES:
            self._waited, self._received = 0, 0
        return message
