"""Limits a server's live sessions, and holds those that are prepared but not yet connected."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from talkface.app.api.problems import ApiError
from talkface.app.live.synthesizer import Synthesizer
from talkface.app.settings import ServerSettings, items
from talkface.pipelines.live import Live

TICKET_SECONDS = 15


class Reservation(NamedTuple):
    live: Live
    synthesizer: Synthesizer
    avatar_deleted: asyncio.Event  # This is never set for a session without an avatar.
    cleanup: ExitStack  # Closing this frees the session's slot and its copy of the avatar.


@dataclass(eq=False)
class Slot:
    owner: str
    load: float = 0  # The session takes this share of the server's capacity, if that is measured.


class SessionSlots:
    """Admits sessions by their number or their measured load. Only the event loop's thread may use this."""

    def __init__(self, settings: ServerSettings) -> None:
        self._max_sessions, self._max_per_key = settings.max_live, settings.max_live_per_key
        # Unless the operator has set a limit, one of several keys leaves half of the server to the others.
        leaves_half = self._max_per_key is None and len(set(items(settings.api_keys))) > 1
        self._max_load_per_key = 0.5 if leaves_half else inf
        if self._max_per_key is None and self._max_sessions is not None:
            self._max_per_key = max(1, self._max_sessions // 2 if leaves_half else self._max_sessions)
        self._slots: set[Slot] = set()
        # Each reservation is stored by its ticket, with the task that expires it.
        self._reservations: dict[str, tuple[Reservation, asyncio.Task[None]]] = {}

    @contextmanager
    def hold(self, owner: str) -> Iterator[Slot]:
        """Takes a slot, unless that would exceed a limit on the number of sessions."""
        own_count = sum(slot.owner == owner for slot in self._slots)
        if owner and self._max_per_key is not None and own_count >= self._max_per_key:
            detail = f"This key has its limit of {self._max_per_key} live sessions. End one, or try later."
            raise ApiError(429, "too_many_sessions", detail)
        if self._max_sessions is not None and len(self._slots) >= self._max_sessions:
            detail = f"The server has its limit of {self._max_sessions} live sessions."
            raise ApiError(503, "live_full", detail)
        self._slots.add(slot := Slot(owner))
        try:
            yield slot
        finally:
            self._slots.remove(slot)

    def admit(self, slot: Slot, load: float) -> None:
        """Gives a slot its load, unless the other sessions leave no room for it.

        A session that is alone is always admitted, because it can slow nobody else.
        """
        own_load = sum(other.load for other in self._slots if other.owner == slot.owner)
        if own_load and own_load + load > self._max_load_per_key:
            detail = "This key's live sessions have their half of the server. End one, or try later."
            raise ApiError(429, "too_many_sessions", detail)
        total_load = sum(other.load for other in self._slots)
        if total_load and total_load + load > 1:
            detail = (
                f"Live sessions take {total_load:.0%} of what the server can carry, and this one needs "
                f"{load:.0%}. Try later, or ask for a smaller size or fps."
            )
            raise ApiError(503, "live_full", detail)
        slot.load = load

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
