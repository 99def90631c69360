"""Turns a session's text into audio, taking turns with the sessions of other keys."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from talkface.app.api.intake.fairness import FairSlots
from talkface.pipelines.voices import Phrase

Say = Callable[[str], Iterator[Phrase]]


class Synthesizer:
    """Synthesises one session's text.

    A server synthesises one sentence at a time, and a thread that waits for its turn cannot be canceled.
    Sentences therefore wait in `slots`, which all sessions share. Each key has at most one sentence on a
    thread, and a session that closes or is interrupted withdraws the sentence that it had waiting.
    """

    def __init__(self, say: Say, slots: FairSlots, owner: str) -> None:
        self.say, self._slots, self._owner = say, slots, owner
        self._thread = ThreadPoolExecutor(1)

    async def next_phrase(self, phrases: Iterator[Phrase]) -> Phrase | None:
        """Returns the next phrase from what `say` returned, or None after the last."""
        async with self._slots.slot(self._owner):
            synthesis = asyncio.get_running_loop().run_in_executor(self._thread, next, phrases, None)
            try:
                return await asyncio.shield(synthesis)
            finally:
                # A canceled sentence keeps the slot until its thread is free.
                await asyncio.wait([synthesis])

    def close(self) -> None:
        self._thread.shutdown(wait=False)
