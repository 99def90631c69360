"""Gives a Pipecat bot's speech a face. It is a client of the socket in talkface's docs/live.md."""

import asyncio
import json
import struct
from collections import deque
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import PIL.Image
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

# The header holds the picture's time, the audio's time, the audio's length in bytes, and two flags.
HEADER = struct.Struct("<ddI??2x")
MAX_MESSAGE_BYTES = 2**19
# A TTS service sends the first in turns. A speech-to-speech service sends the second as an endless stream.
SPEECH_FRAME_TYPES = (TTSAudioRawFrame, SpeechOutputAudioRawFrame)


class SpeechKind(NamedTuple):
    """The properties of incoming speech that decide how it is sent, interrupted and passed on."""

    frame_type: type[OutputAudioRawFrame]
    interruptible: bool
    sample_rate: int


class TalkfaceVideoService(AIService):
    """Adds a talking face to speech. Place it between the speech service and the output transport.

    `options` are those of POST /v1/live.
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
        self._url, self._image, self._avatar, self._options = url.rstrip("/"), image, avatar, options or {}
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http: aiohttp.ClientSession | None = None
        self._socket: aiohttp.ClientWebSocketResponse | None = None  # It is None after a failure.
        self._receiver: asyncio.Task[None] | None = None
        self._resampler: soxr.ResampleStream | None = None
        self._kind = SpeechKind(TTSAudioRawFrame, True, 0)  # All speech on the server is of this kind.
        self._sending = False  # True from a turn's first audio until its end is sent.
        # Each ended turn has an entry, which is passed on after its audio. It is None if no frame ended it.
        self._stops: deque[TTSStoppedFrame | None] = deque()
        self._all_spoken = asyncio.Event()
        self._pending_interrupts = 0  # Until the server answers these, the speech that arrives is stale.
        self._playing = False  # True while the server is playing a turn.
        self._ended_turns = 0  # These turns have their last audio in the next frame.

    async def setup(self, setup: FrameProcessorSetup) -> None:
        await super().setup(setup)
        self._rate, self._http = setup.audio_out_sample_rate, aiohttp.ClientSession()

    async def cleanup(self) -> None:
        await super().cleanup()
        if self._receiver:
            await self.cancel_task(self._receiver)
        if self._socket:
            await self._socket.close()
        if self._http:
            await self._http.close()

    async def start(self, frame: Any) -> None:
        await super().start(frame)
        try:
            self._socket = await self._connect()
        except (aiohttp.ClientError, OSError) as error:
            await self.push_error(f"talkface could not start a session: {error}")
        else:
            self._receiver = self.create_task(self._receive(self._socket))

    async def stop(self, frame: EndFrame) -> None:
        await super().stop(frame)
        await self._finish_speaking()

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        speech_type = next((each for each in SPEECH_FRAME_TYPES if isinstance(frame, each)), None)
        if speech_type:
            await self._switch_kind(SpeechKind(speech_type, frame.interruptible, frame.sample_rate))
        if self._socket and speech_type:
            await self._send_audio(frame)
        elif self._sending and isinstance(frame, TTSStoppedFrame):
            await self._end_turn(frame)
        else:
            if self._socket and isinstance(frame, InterruptionFrame) and self._kind.interruptible:
                self._pending_interrupts += 1
                self._clear_speech()
                await self._socket.send_json({"type": "interrupt"})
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

    async def _connect(self) -> aiohttp.ClientWebSocketResponse:
        assert self._http
        form = aiohttp.FormData(default_to_multipart=True)
        form.add_field("options", json.dumps(self._options | {"sample_rate": self._rate}))
        if self._image:
            form.add_field("image", Path(self._image).read_bytes(), filename=Path(self._image).name)
        if self._avatar:
            form.add_field("avatar", self._avatar)
        async with self._http.post(f"{self._url}/v1/live", data=form, headers=self._headers) as response:
            answer = await response.json()
        if not response.ok:
            raise aiohttp.ClientError(answer["detail"])
        return await self._http.ws_connect(answer["url"], params={"codec": "jpeg"})

    async def _send_audio(self, frame: OutputAudioRawFrame) -> None:
        samples = np.frombuffer(frame.audio, np.int16)
        if frame.num_channels > 1:
            samples = samples.reshape(-1, frame.num_channels).mean(axis=1).astype(np.int16)
        if frame.sample_rate != self._rate:
            self._resampler = self._resampler or soxr.ResampleStream(
                frame.sample_rate, self._rate, 1, "int16"
            )
            samples = self._resampler.resample_chunk(samples)
        self._sending |= bool(frame.audio)
        await self._send_samples(samples)

    async def _send_samples(self, samples: np.ndarray) -> None:
        assert self._socket
        audio = samples.tobytes()
        for start in range(0, len(audio), MAX_MESSAGE_BYTES):
            await self._socket.send_bytes(audio[start : start + MAX_MESSAGE_BYTES])

    async def _end_turn(self, stop: TTSStoppedFrame | None) -> None:
        assert self._socket
        if self._resampler:
            await self._send_samples(self._resampler.resample_chunk(np.zeros(0, np.int16), last=True))
        self._sending, self._resampler = False, None
        self._stops.append(stop)
        self._all_spoken.clear()
        await self._socket.send_json({"type": "end_turn"})

    def _clear_speech(self) -> None:
        self._sending = self._playing = False
        self._resampler, self._ended_turns = None, 0
        self._stops.clear()
        self._all_spoken.set()

    async def _receive(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(ConnectionError):
            async for message in socket:
                if message.type == aiohttp.WSMsgType.BINARY:
                    await socket.send_json({"type": "ack"})
                    await self._on_frame(message.data)
                elif message.type == aiohttp.WSMsgType.TEXT:
                    await self._on_event(message.json())
        self._socket, self._sending = None, False  # From here on, speech passes through without a face.
        for stop in filter(None, list(self._stops)):
            await self.push_frame(stop)
        await self.push_error(f"talkface closed the session, with the code {socket.close_code}.")
        self._clear_speech()

    async def _on_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "error":
            await self.push_error(f"talkface: {event['detail']}")
        elif event["type"] == "interrupted":
            self._pending_interrupts -= 1
        elif self._pending_interrupts:
            return
        elif event["type"] == "speech_started":
            self._playing = True
        elif event["type"] == "speech_ended":
            self._playing, self._ended_turns = False, self._ended_turns + 1

    async def _on_frame(self, message: bytes) -> None:
        end = HEADER.size + HEADER.unpack_from(message)[2]
        picture = PIL.Image.open(BytesIO(message[end:]))
        await self.push_frame(OutputImageRawFrame(picture.tobytes(), picture.size, "RGB"))
        if self._playing or self._ended_turns:
            speech = self._kind.frame_type(message[HEADER.size : end], self._rate, 1)
            speech.interruptible = self._kind.interruptible
            await self.push_frame(speech)
        while self._ended_turns and self._stops:
            self._ended_turns -= 1
            if stop := self._stops.popleft():
                await self.push_frame(stop)
            if not self._stops:
                self._all_spoken.set()
