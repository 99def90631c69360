"""Gives a LiveKit agent's speech a face, which the agent's own participant publishes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from livekit import rtc
from livekit.agents import AgentSession, utils
from livekit.agents.voice import avatar as livekit_avatar
from livekit.agents.voice.avatar import AudioSegmentEnd
from talkface_client import LiveClient, LiveFrame, TalkfaceError, to_mono

__all__ = ["AvatarSession", "TalkfaceError"]

log = logging.getLogger(__name__)

DEFAULT_SAMPLE_RATE = 24000  # In hertz. The agent resamples its speech to the session's rate.


class AvatarSession(livekit_avatar.AvatarSession):
    """A talking face. Start it before the agent's session.

    `options` are those of POST /v1/live. A `Path` among them, such as a background or a logo, is uploaded.
    """

    def __init__(
        self,
        url: str,
        *,
        image: str | Path | None = None,
        avatar: str | None = None,
        api_key: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._client = LiveClient(url, image=image, avatar=avatar, api_key=api_key, options=options)
        self._sample_rate = (options or {}).get("sample_rate", DEFAULT_SAMPLE_RATE)
        self._runner: livekit_avatar.AvatarRunner | None = None

    @property
    def avatar_identity(self) -> str:
        return self._room.local_participant.identity if self._room else ""

    @property
    def provider(self) -> str:
        return "talkface"

    async def start(self, agent_session: AgentSession, room: rtc.Room) -> None:
        """Routes the agent's speech through the face. After a `TalkfaceError`, the agent is as it was."""
        client, rate = self._client, self._sample_rate
        await client.connect(rate)
        await super().start(agent_session, room)
        self._generator = TalkfaceGenerator(client, rate, self._wait_for_playout)
        speech = livekit_avatar.QueueAudioOutput(sample_rate=rate, wait_playback_start=True)
        options = livekit_avatar.AvatarOptions(*client.size, client.fps, rate, audio_channels=1)
        self._runner = livekit_avatar.AvatarRunner(
            room, audio_recv=speech, video_gen=self._generator, options=options
        )
        await self._runner.start()
        agent_session.output.replace_audio_tail(speech)

    async def express(self, name: str) -> None:
        """Eases the face into an expression, such as "happy", which it then keeps."""
        await self._client.express(name)

    async def aclose(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            await runner.aclose()
            await self._generator.aclose()
        # The base class removes the avatar's participant from its room, and here that is the agent itself.
        room, self._room = self._room, None
        if room:
            room.off("connection_state_changed", self._on_connection_state_changed)
        await super().aclose()

    async def _wait_for_playout(self) -> None:
        if self._runner:
            await self._runner.av_sync.wait_for_playout()


class TalkfaceGenerator(livekit_avatar.VideoGenerator):
    """Turns segments of speech into pictures and audio. If the session is lost, it passes the audio through.

    LiveKit's runner takes all audio that is yielded for played speech, and reports its length to the agent.
    So silence is never yielded.
    """

    def __init__(
        self, client: LiveClient, sample_rate: int, wait_for_playout: Callable[[], Awaitable[None]]
    ) -> None:
        self._client, self._sample_rate, self._wait_for_playout = client, sample_rate, wait_for_playout
        # The runner reads nothing until someone subscribes, so a task of its own keeps the session alive.
        self._frames: asyncio.Queue[LiveFrame] = asyncio.Queue()
        self._receiver = asyncio.create_task(self._receive())
        self._has_sent_audio = False  # This is about the current segment.
        self._is_awaiting_end = False  # It is true while the server has yet to end the segment.
        self._segment_played = asyncio.Event()
        self._interrupts = 0
        self._playing = asyncio.Lock()  # This is held while the runner takes a piece of audio.

    async def push_audio(self, frame: rtc.AudioFrame | AudioSegmentEnd) -> None:
        if isinstance(frame, AudioSegmentEnd):
            await self._end_segment()
            return
        samples = to_mono(frame.data, frame.num_channels)
        if self._client.is_open:
            self._has_sent_audio |= bool(len(samples))
            await self._client.send_audio(samples)
        else:
            self._frames.put_nowait(LiveFrame(b"", samples.tobytes(), 0))

    async def clear_buffer(self) -> None:
        self._interrupts += 1
        self._has_sent_audio = self._is_awaiting_end = False
        while not self._frames.empty():
            self._frames.get_nowait()
        await self._client.interrupt()
        # The runner reports its position next, so it must have counted the audio that it is taking.
        async with self._playing:
            self._segment_played.set()

    async def __aiter__(self) -> AsyncIterator[rtc.VideoFrame | rtc.AudioFrame | AudioSegmentEnd]:
        while True:
            frame, interrupts = await self._frames.get(), self._interrupts
            if _is_silent(frame):
                # The runner never plays faster than real time. Pictures that stayed queued in it would lag
                # behind all later speech, so a delay is won back by skipping silent frames.
                await self._wait_for_playout()
                if not self._frames.empty():
                    continue
            if frame.jpeg:
                yield rtc.VideoFrame(*self._client.size, rtc.VideoBufferType.RGB24, frame.decode().tobytes())
            async with self._playing:
                if frame.speech and interrupts == self._interrupts:
                    yield rtc.AudioFrame(frame.speech, self._sample_rate, 1, len(frame.speech) // 2)
                if frame.ended_turns and interrupts == self._interrupts:
                    yield AudioSegmentEnd()
                    self._segment_played.set()

    async def aclose(self) -> None:
        await utils.aio.cancel_and_wait(self._receiver)
        await self._client.close()

    async def _end_segment(self) -> None:
        """Returns once the segment has played, because the runner can report on only one at a time."""
        self._segment_played.clear()
        self._is_awaiting_end = self._has_sent_audio and self._client.is_open
        self._has_sent_audio = False
        if self._is_awaiting_end:
            await self._client.end_turn()
        else:
            self._frames.put_nowait(LiveFrame(b"", b"", 1))
        await self._segment_played.wait()

    async def _receive(self) -> None:
        async for received in self._client:
            if isinstance(received, TalkfaceError):
                log.error("%s", received)
            elif not _is_silent(received) or self._frames.empty():  # Silence must not pile up.
                self._is_awaiting_end &= not received.ended_turns
                self._frames.put_nowait(received)
        if self._is_awaiting_end:
            self._frames.put_nowait(LiveFrame(b"", b"", 1))


def _is_silent(frame: LiveFrame) -> bool:
    return not frame.speech and not frame.ended_turns
