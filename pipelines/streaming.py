"""Streams a live face to an RTMP receiver, and has it speak lines of text as they arrive."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.errors import InputError, OptionError, OutputError, ServiceError
from talkface.pipelines.limits import Limits
from talkface.pipelines.live import MAX_LATE_SECONDS, READ_AHEAD_SECONDS, Live
from talkface.pipelines.media.rtmp import SAMPLE_RATE, RtmpAddress, RtmpConnection
from talkface.pipelines.options.live import StreamOptions
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.voices import LiveVoice

# A connection starts with a still picture for this long, so that no speech is lost to a refusal. mediamtx
# reads two seconds of a stream before it checks the key.
LEAD_IN_SECONDS = 3
TAIL_SECONDS = 1  # The stream goes on for this long after its last word, so that players reach that word.
RETRY_SECONDS = 1  # This is the wait between attempts to reconnect.
MAX_STILL_SECONDS = 0.5  # Even a stream that is running late draws a new picture this often.


@dataclass
class StreamResult:
    spoken: int = 0  # How many lines were spoken.
    skipped: int = 0  # How many could not be.
    reconnections: int = 0
    repeated_frames: int = 0  # How many frames repeated the last picture, because the CPU was late.


def stream(
    source: StrPath,
    to: str,
    lines: Iterable[str],
    *,
    lexicon: StrPath | None = None,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_notice: Callable[[str], None] = lambda _: None,
    **arguments: Any,
) -> StreamResult:
    """Streams a portrait or footage to the address `to`, until it has spoken the last of `lines`.

    The lines are read on another thread, and may take any time to come. `on_notice` is told of each
    connection and each line that is skipped. The other arguments are the fields of `StreamOptions` and
    `VoiceOptions`, and the arguments of `Live`.
    """
    address, options = RtmpAddress(to), StreamOptions.take(arguments)
    if fixed := arguments.keys() & {"sample_rate", "text"}:
        raise OptionError(f"Bad option: a stream takes no {min(fixed)}.")
    lines = lines.splitlines() if isinstance(lines, str) else lines
    voice = LiveVoice(VoiceOptions.take(arguments), optional_path(models))
    if lexicon:
        voice = voice.with_lexicon(Path(lexicon))
    voice.check(limits)
    with Live(source, sample_rate=SAMPLE_RATE, models=models, limits=limits, **arguments) as live:
        return _Stream(live, address, options, on_notice).run(voice, lines)


class _Stream:
    """Plays a session by the clock. It stands still while the receiver is away, so its speech waits."""

    def __init__(
        self, live: Live, address: RtmpAddress, options: StreamOptions, on_notice: Callable[[str], None]
    ) -> None:
        self._live, self._address, self._options, self._on_notice = live, address, options, on_notice
        self._result, self._stopped = StreamResult(), Event()
        self._all_queued: Future[None] = Future()
        picture = live.read().image
        assert picture is not None
        self._picture = picture
        self._due = 0.0  # The next frame is to be sent at this time of the monotonic clock.

    def run(self, voice: LiveVoice, lines: Iterable[str]) -> StreamResult:
        try:
            connection = self._connect()
        except OutputError as error:
            raise OutputError(f"{error} Check the address and its key.") from None
        self._on_notice(f"Streaming to {self._address}.")
        # The thread is a daemon, because nothing can interrupt its wait for a line.
        Thread(target=self._queue_lines, args=(voice, lines), daemon=True).start()
        try:
            while True:
                try:
                    with closing(connection):
                        self._play(connection)
                    return self._result
                except OutputError as error:
                    if self._all_queued.done():
                        self._all_queued.result()  # The error may be the voice's, and not the receiver's.
                    self._on_notice(f"{error} Reconnecting.")
                connection = self._reconnect()
        finally:
            self._stopped.set()

    def _connect(self) -> RtmpConnection:
        live = self._live
        connection = RtmpConnection(self._address, live.size, live.fps)
        self._due = time.monotonic()
        try:
            for _ in range(ceil(LEAD_IN_SECONDS * live.fps)):
                self._send(connection, np.zeros(round(SAMPLE_RATE / live.fps), np.int16))
        except BaseException:
            connection.close()
            raise
        return connection

    def _reconnect(self) -> RtmpConnection:
        deadline = time.monotonic() + self._options.reconnect_seconds
        while True:
            time.sleep(RETRY_SECONDS)
            try:
                connection = self._connect()
            except OutputError as error:
                if time.monotonic() > deadline:
                    waited = f"It did not come back within {self._options.reconnect_seconds:g} s."
                    raise OutputError(f"{error} {waited}") from None
            else:
                self._result.reconnections += 1
                self._on_notice(f"Streaming to {self._address} again.")
                return connection

    def _play(self, connection: RtmpConnection) -> None:
        """Sends every frame until the speech is over. A late frame repeats the last picture."""
        live, still_frames, tail_frames = self._live, 0, 0
        while tail_frames < TAIL_SECONDS * live.fps:
            is_on_time = time.monotonic() - self._due < MAX_LATE_SECONDS
            frame = live.read(draw=is_on_time or still_frames >= MAX_STILL_SECONDS * live.fps)
            if frame.image is None:
                still_frames += 1
                self._result.repeated_frames += 1
            else:
                self._picture, still_frames = frame.image, 0
            self._send(connection, frame.audio)
            if self._all_queued.done():
                self._all_queued.result()
                tail_frames = 0 if frame.speaking or live.waiting_seconds else tail_frames + 1

    def _send(self, connection: RtmpConnection, audio: Pcm16) -> None:
        time.sleep(max(self._due - time.monotonic(), 0))
        connection.send(self._picture, audio)
        self._due += 1 / self._live.fps

    def _queue_lines(self, voice: LiveVoice, lines: Iterable[str]) -> None:
        try:
            for number, line in enumerate(lines, 1):
                if self._stopped.is_set():
                    break
                if line.strip():
                    self._queue_line(voice, line, number)
        except BaseException as error:
            self._all_queued.set_exception(error)
        else:
            self._all_queued.set_result(None)

    def _queue_line(self, voice: LiveVoice, line: str, number: int) -> None:
        """Queues a line as one turn. A line that cannot be spoken does not end the stream."""
        try:
            for samples, expression in voice.say_phrases(line, SAMPLE_RATE):
                self._live.push(samples, expression)
                while (excess_seconds := self._live.waiting_seconds - READ_AHEAD_SECONDS) > 0:
                    if self._stopped.wait(excess_seconds + 1 / self._live.fps):
                        return
        except (InputError, ServiceError) as error:
            self._result.skipped += 1
            self._on_notice(f"Line {number} was skipped. {error}")
        else:
            self._result.spoken += 1
        self._live.end_turn()
