"""Limits a server's live sessions, and holds those that are prepared but not yet connected."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from talkface.app.api.problems import ApiError
from talkface.app.live.synthesizer import Synthesizer
from talkface.pipelines.live import Live

TICKET_SECONDS = 15


class Reservation(NamedTuple):
    live: Live
    synthesizer: Synthesizer
    avatar_deleted: asyncio.Event  # This is never set for a session without an avatar.
    cleanup: ExitStack  # Closing this frees the session's slot and its copy of the avatar.


class SessionSlots:
    """Counts sessions by key. Only the event loop's thread may use this."""

    def __init__(self, max_sessions: int, max_per_key: int) -> None:
        self._max_sessions, self._max_per_key = max_sessions, max_per_key
        self._in_use: Counter[str] = Counter()
        # Each reservation is stored by its ticket, with the task that expires it.
        self._reservations: dict[str, tuple[Reservation, asyncio.Task[None]]] = {}

    def acquire(self, owner: str) -> Callable[[], None]:
        """Takes a slot, and returns a function that frees it."""
        if self._in_use[owner] >= self._max_per_key and owner:
            detail = f"This key has its limit of {self._max_per_key} live sessions. End one, or try later."
            raise ApiError(429, "too_many_sessions", detail)
        if self._in_use.total() >= self._max_sessions:
            detail = f"The server has its limit of {self._max_sessions} live sessions."
            raise ApiError(503, "live_full", detail)
        self._in_use[owner] += 1
        return lambda: self._in_use.subtract([owner])

    def reserve(self, reservation: Reservation) -> str:
        """Returns a ticket that works once. It expires soon, or when its avatar is deleted."""
        ticket = secrets.token_urlsafe(32)
        self._reservations[ticket] = reservation, asyncio.create_task(self._expire(ticket, reservation))
        return ticket

    def is_reserved(self, ticket: str) -> bool:
        return ticket in self._reservations

    def redeem(self, ticket: str) -> Reservation | None:
        if not self.is_reserved(ticket) or self._reservations[ticket][0].avatar_deleted.is_set():
            return None
        reservation, expiry = self._reservations.pop(ticket)
        expiry.cancel()
        return reservation

    async def _expire(self, ticket: str, reservation: Reservation) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(reservation.avatar_deleted.wait(), TICKET_SECONDS)
        del self._reservations[ticket]
        reservation.cleanup.close()
