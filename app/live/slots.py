"""A server's places for sessions, and the addresses that wait to be used."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from talkface.app.api.problems import Refusal
from talkface.app.live.voice import Voice
from talkface.pipelines.live import Live

TICKET_SECONDS = 15


class Reservation(NamedTuple):
    live: Live
    voice: Voice
    avatar_deleted: asyncio.Event  # never set for a session without an avatar
    cleanup: ExitStack  # frees its place, and its copy of the avatar


class SessionSlots:
    """For the event loop's thread alone."""

    def __init__(self, most: int, most_per_key: int) -> None:
        self._most, self._most_per_key = most, most_per_key
        self._taken: Counter[str] = Counter()
        self._bookings: dict[str, tuple[Reservation, asyncio.Task[None]]] = {}  # each with its expiry

    def take(self, owner: str) -> Callable[[], None]:
        """Returns what frees the place."""
        if self._taken[owner] >= self._most_per_key and owner:
            detail = f"This key has its limit of {self._most_per_key} live sessions. End one, or try later."
            raise Refusal(429, "too_many_sessions", detail)
        if self._taken.total() >= self._most:
            raise Refusal(503, "live_full", f"The server has its limit of {self._most} live sessions.")
        self._taken[owner] += 1
        return lambda: self._taken.subtract([owner])

    def book(self, booking: Reservation) -> str:
        """Returns a ticket that works once. It expires soon, or when its avatar is deleted."""
        ticket = secrets.token_urlsafe(32)
        self._bookings[ticket] = booking, asyncio.create_task(self._expire(ticket, booking))
        return ticket

    def is_booked(self, ticket: str) -> bool:
        return ticket in self._bookings

    def redeem(self, ticket: str) -> Reservation | None:
        if not self.is_booked(ticket) or self._bookings[ticket][0].avatar_deleted.is_set():
            return None
        booking, expiry = self._bookings.pop(ticket)
        expiry.cancel()
        return booking

    async def _expire(self, ticket: str, booking: Reservation) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(booking.avatar_deleted.wait(), TICKET_SECONDS)
        del self._bookings[ticket]
        booking.cleanup.close()
