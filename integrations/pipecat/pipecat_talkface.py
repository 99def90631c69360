"""Gives a Pipecat bot's speech a face."""

import asyncio
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr
from pipecat.frames.frames import (
    EndFrame,
    Frame,
    InterruptionFrame,
    OutputAudioRawFrame,
    OutputImageRawFrame,
    SpeechOutputAudioRawFrame,
    TTSAudioRawFrame,
    TTSStoppedFrame,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessorSetup
from pipecat.services.ai_service import AIService
from pipecat.services.settings import ServiceSettings
from talkface_client import LiveClient, LiveFrame, TalkfaceError, to_mono

# A TTS service sends the first in turns. A speech-to-speech service sends the second as an endless stream.
SPEECH_FRAME_TYPES = (TTSAudioRawFrame, SpeechOutputAudioRawFrame)


class SpeechKind(NamedTuple):
    """The properties of incoming speech that decide how it is sent, interrupted and passed on."""

    frame_type: type[OutputAudioRawFrame]
    interruptible: bool
    sample_rate: int


class TalkfaceVideoService(AIService):
    """Adds a talking face to speech. Place it between the speech service and the output transport.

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
        **arguments: Any,
    ) -> None:
        super().__init__(settings=ServiceSettings(model=None), **arguments)
        self._client = LiveClient(url, image=image, avatar=avatar, api_key=api_key, options=options)
        self._receiver: asyncio.Task[None] | None = None
        self._resampler: soxr.ResampleStream | None = None
        self._kind = SpeechKind(TTSAudioRawFrame, True, 0)  # All speech on the server is of this kind.
        self._sending = False  # True from a turn's first audio until its end is sent.
        # Each ended turn has an entry, which is passed on after its audio. It is None if no frame ended it.
        self._stops: deque[TTSStoppedFrame | None] = deque()
        self._all_spoken = asyncio.Event()

    async def express(self, name: str) -> None:
        """Eases the face into an expression, such as "happy", which it then keeps."""
        await self._client.express(name)

    async def setup(self, setup: FrameProcessorSetup) -> None:
        await super().setup(setup)
        self._rate = setup.audio_out_sample_rate

    async def cleanup(self) -> None:
        await super().cleanup()
        if self._receiver:
            await self.cancel_task(self._receiver)
        await self._client.close()

    async def start(self, frame: Any) -> None:
        await super().start(frame)
        try:
            await self._client.connect(self._rate)
        except TalkfaceError as error:
            await self.push_error(str(error))
        else:
            self._receiver = self.create_task(self._receive())

    async def stop(self, frame: EndFrame) -> None:
        await super().stop(frame)
        await self._finish_speaking()

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        speech_type = next((each for each in SPEECH_FRAME_TYPES if isinstance(frame, each)), None)
        if speech_type:
            await self._switch_kind(SpeechKind(speech_type, frame.interruptible, frame.sample_rate))
        if self._client.is_open and speech_type:
            await self._send_audio(frame)
        elif self._sending and isinstance(frame, TTSStoppedFrame):
            await self._end_turn(frame)
        else:
            if isinstance(frame, InterruptionFrame) and self._kind.interruptible:
                self._clear_speech()
                await self._client.interrupt()
            await self.push_frame(frame, direction)

    async def _switch_kind(self, kind: SpeechKind) -> None:
        """Lets earlier speech of another kind finish first.

        The server's interrupt drops everything, so it must never hold interruptible and uninterruptible
        speech together. Later frames wait in Pipecat's queue, which drops only the interruptible ones.
        """
        if kind != self._kind:
            await self._finish_speaking()
            self._kind = kind

    async def _finish_speaking(self) -> None:
        if self._sending:
            # After TTS audio, the transport needs a stop frame to know that the bot has stopped speaking.
            await self._end_turn(TTSStoppedFrame() if self._kind.frame_type is TTSAudioRawFrame else None)
        if self._stops:
            await self._all_spoken.wait()

    async def _send_audio(self, frame: OutputAudioRawFrame) -> None:
        samples = to_mono(frame.audio, frame.num_channels)
        if frame.sample_rate != self._rate:
            self._resampler = self._resampler or soxr.ResampleStream(
                frame.sample_rate, self._rate, 1, "int16"
            )
            samples = self._resampler.resample_chunk(samples)
        self._sending |= bool(frame.audio)
        await self._client.send_audio(samples)

    async def _end_turn(self, stop: TTSStoppedFrame | None) -> None:
        if self._resampler:
            await self._client.send_audio(self._resampler.resample_chunk(np.zeros(0, np.int16), last=True))
        self._sending, self._resampler = False, None
        self._stops.append(stop)
        self._all_spoken.clear()
        await self._client.end_turn()

    def _clear_speech(self) -> None:
        self._sending, self._resampler = False, None
        self._stops.clear()
        self._all_spoken.set()

    async def _receive(self) -> None:
        async for received in self._client:
            if isinstance(received, TalkfaceError):
                await self.push_error(str(received))
            else:
                await self._pass_on(received)
        self._sending = False  # From here on, speech passes through without a face.
        for stop in filter(None, list(self._stops)):
            await self.push_frame(stop)
        self._clear_speech()

    async def _pass_on(self, frame: LiveFrame) -> None:
        await self.push_frame(OutputImageRawFrame(frame.decode().tobytes(), self._client.size, "RGB"))
        if frame.speech:
            speech = self._kind.frame_type(frame.speech, self._rate, 1)
            speech.interruptible = self._kind.interruptible
            await self.push_frame(speech)
        for _ in range(frame.ended_turns):
            if self._stops and (stop := self._stops.popleft()):
                await self.push_frame(stop)
        if not self._stops:
            self._all_spoken.set()
