"""A client of the live socket in talkface's docs/live.md. The Pipecat and LiveKit packages include it."""

import json
import struct
from collections.abc import AsyncIterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import PIL.Image
from numpy.typing import NDArray

# The header holds the picture's time, the audio's time, the audio's length in bytes, and two flags.
HEADER = struct.Struct("<ddI??2x")
MAX_MESSAGE_BYTES = 2**19


class TalkfaceError(Exception):
    """The server could not be reached, or it refused a session or a message."""


class LiveFrame(NamedTuple):
    jpeg: bytes
    speech: bytes  # This is mono 16-bit audio. It is empty while the face is silent.
    ended_turns: int  # This many turns have their last audio in this frame.

    def decode(self) -> PIL.Image.Image:
        """Returns the picture, in RGB."""
        return PIL.Image.open(BytesIO(self.jpeg))


def to_mono(audio: bytes | memoryview, channels: int) -> NDArray[np.int16]:
    """Averages the channels of interleaved 16-bit audio."""
    return np.frombuffer(audio, np.int16).reshape(-1, channels).mean(axis=1).astype(np.int16)


class LiveClient:
    """One live session. Iterate over it without long pauses, because that is what acknowledges its frames.

    `options` are those of POST /v1/live. A `Path` among them, such as a background or a logo, is uploaded.
    """

    size: tuple[int, int]  # This and `fps` are known once the client has connected.
    fps: float

    def __init__(
        self,
        url: str,
        *,
        image: str | Path | None = None,
        avatar: str | None = None,
        api_key: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._url, self._avatar = url.rstrip("/"), avatar
        self._options = (options or {}) | ({"image": Path(image)} if image else {})
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http: aiohttp.ClientSession | None = None
        self._socket: aiohttp.ClientWebSocketResponse | None = None
        self._pending_interrupts = 0  # Until the server answers these, the speech that arrives is stale.
        self._ended_turns = 0  # These turns have their last audio in the next frame.
        self.is_open = False

    async def connect(self, sample_rate: int) -> None:
        """Starts the session, which takes and returns audio at this rate, or raises a `TalkfaceError`."""
        self._http = http = aiohttp.ClientSession()
        try:
            form = self._make_form(self._options | {"sample_rate": sample_rate})
            async with http.post(f"{self._url}/v1/live", data=form, headers=self._headers) as response:
                answer = await response.json()
            if not response.ok:
                raise aiohttp.ClientError(answer["detail"])
            self._socket = await http.ws_connect(answer["url"], params={"codec": "jpeg"})
            started = await self._socket.receive_json()
        except (aiohttp.ClientError, aiohttp.WSMessageTypeError, OSError) as error:
            await self.close()
            raise TalkfaceError(f"talkface could not start a session: {error}") from error
        self.size, self.fps, self.is_open = (started["width"], started["height"]), started["fps"], True

    async def send_audio(self, samples: NDArray[np.int16]) -> None:
        audio = samples.tobytes()
        for start in range(0, len(audio), MAX_MESSAGE_BYTES):
            await self._send(audio[start : start + MAX_MESSAGE_BYTES])

    async def end_turn(self) -> None:
        await self._send({"type": "end_turn"})

    async def interrupt(self) -> None:
        """Drops the speech that has not been yielded yet, including what is already on its way back."""
        self._pending_interrupts += 1
        self._ended_turns = 0
        await self._send({"type": "interrupt"})

    async def express(self, name: str) -> None:
        await self._send({"type": "expression", "name": name})

    async def close(self) -> None:
        self.is_open = False
        if self._socket:
            await self._socket.close()
        if self._http:
            await self._http.close()

    async def __aiter__(self) -> AsyncIterator[LiveFrame | TalkfaceError]:
        """Yields each frame, and an error for each refused message. A lost session yields a last error."""
        assert self._socket
        async for message in self._socket:
            if message.type == aiohttp.WSMsgType.BINARY:
                await self._send({"type": "ack"})
                yield self._read_frame(message.data)
            elif message.type == aiohttp.WSMsgType.TEXT:
                event = message.json()
                if event["type"] == "error":
                    yield TalkfaceError(f"talkface: {event['detail']}")
                elif event["type"] == "interrupted":
                    self._pending_interrupts -= 1
                elif event["type"] == "speech_ended" and not self._pending_interrupts:
                    self._ended_turns += 1
        if self.is_open:
            self.is_open = False
            yield TalkfaceError(f"talkface closed the session, with the code {self._socket.close_code}.")

    def _make_form(self, options: dict[str, Any]) -> aiohttp.FormData:
        files = {name: value for name, value in options.items() if isinstance(value, Path)}
        form = aiohttp.FormData(default_to_multipart=True)
        form.add_field("options", json.dumps({name: options[name] for name in options.keys() - files.keys()}))
        for name, path in files.items():
            form.add_field(name, path.read_bytes(), filename=path.name)
        if self._avatar:
            form.add_field("avatar", self._avatar)
        return form

    def _read_frame(self, message: bytes) -> LiveFrame:
        _, _, audio_bytes, _, speaking = HEADER.unpack_from(message)
        audio, jpeg = message[HEADER.size :][:audio_bytes], message[HEADER.size + audio_bytes :]
        # The flag describes only this picture, and the audio of skipped pictures may come with it.
        has_speech = (speaking or any(audio)) and not self._pending_interrupts
        ended_turns, self._ended_turns = self._ended_turns, 0
        return LiveFrame(jpeg, audio if has_speech else b"", ended_turns)

    async def _send(self, message: bytes | dict[str, str]) -> None:
        if not self._socket:
            return
        with suppress(ConnectionError):  # The iterator reports that the session was lost.
            if isinstance(message, bytes):
                await self._socket.send_bytes(message)
            else:
                await self._socket.send_json(message)
