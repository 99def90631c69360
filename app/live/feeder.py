"""Gives a session its audio, text and ends of turns in the order in which they came."""

import asyncio
import logging
from collections.abc import Callable

import numpy as np

from talkface.app.live.protocol import MAX_MESSAGE_BYTES, Signal, Text
from talkface.app.live.synthesizer import Synthesizer
from talkface.pipelines.errors import InputError, LimitError, TalkfaceError, WorkerError
from talkface.pipelines.live import READ_AHEAD_SECONDS, Live

log = logging.getLogger(__name__)

MAX_QUEUED_BYTES = 4 * MAX_MESSAGE_BYTES  # This limits the messages that wait behind a text being spoken.
MESSAGE_OVERHEAD_BYTES = 500  # Even an empty message takes this much memory.

QueuedMessage = bytes | Text | Signal


class InputFeeder:
    def __init__(
        self, live: Live, synthesizer: Synthesizer, on_error: Callable[[TalkfaceError], None]
    ) -> None:
        self._live, self._synthesizer, self._on_error = live, synthesizer, on_error
        self._start()

    def put(self, item: QueuedMessage) -> None:
        if isinstance(item, bytes) and len(item) % 2:
            raise InputError("Bad message: sound is 16-bit samples, so its length in bytes must be even.")
        if self._queued_bytes + _size(item) > MAX_QUEUED_BYTES:
            raise LimitError("Too much is waiting behind the text that is being spoken. Send the rest later.")
        self._queued_bytes += _size(item)
        self._queue.put_nowait(item)

    def interrupt(self) -> None:
        self._task.cancel()
        self._live.interrupt()
        self._start()

    def close(self) -> None:
        self._task.cancel()
        self._synthesizer.close()

    def _start(self) -> None:
        self._queue: asyncio.Queue[QueuedMessage] = asyncio.Queue()
        self._queued_bytes = 0
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        while True:
            item = await self._queue.get()
            self._queued_bytes -= _size(item)
            try:
                if isinstance(item, bytes):
                    self._live.push(np.frombuffer(item, np.int16))
                elif isinstance(item, Text):
                    await self._say(item.text)
                else:
                    self._live.end_turn()
            except TalkfaceError as error:
                self._on_error(error)
            except Exception:
                log.exception("live input failed")
                self._on_error(WorkerError("That could not be spoken; the server's log has more."))

    async def _say(self, text: str) -> None:
        phrases = self._synthesizer.say(text)
        while phrase := await self._synthesizer.next_phrase(phrases):
            self._live.push(*phrase)
            await asyncio.sleep(self._live.waiting_seconds - READ_AHEAD_SECONDS)


def _size(item: QueuedMessage) -> int:
    content = item if isinstance(item, bytes) else item.text.encode() if isinstance(item, Text) else b""
    return MESSAGE_OVERHEAD_BYTES + len(content)
