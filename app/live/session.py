"""Plays a `Live` to a WebSocket by the clock, and takes the client's messages."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from math import ceil
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from talkface.app.live.feeder import InputFeeder
from talkface.app.live.protocol import FRAME_HEADER, CloseCode, read_command
from talkface.app.live.synthesizer import Synthesizer
from talkface.app.public_errors import public_message
from talkface.pipelines.errors import TalkfaceError
from talkface.pipelines.live import MAX_LATE_SECONDS, Live, LiveFrame
from talkface.pipelines.media.video.live_codecs import EncodedFrame, H264Encoder, encode_jpeg

log = logging.getLogger(__name__)

MAX_UNACKED_SECONDS = 0.5  # No more frames are sent while this much video is unacknowledged.
MAX_BUFFERED_SECONDS = 2  # This much of the skipped frames' audio is kept, to go with the next frame.
ACK_TIMEOUT_SECONDS = 5  # A client that acknowledges nothing for this long is taken to have left.
CLOSE_SECONDS = 1  # The closing handshake may take this long.
MAX_EVENTS = 64  # This limits the events between two frames, which only a flood of bad messages reaches.


class SocketSession:
    def __init__(self, socket: WebSocket, live: Live, synthesizer: Synthesizer, codec: str) -> None:
        self._socket, self._live, self._codec = socket, live, codec
        self._feeder = InputFeeder(live, synthesizer, self._queue_error)
        # Frames are always drawn on the same thread, because the engine keeps scratch space there.
        self._thread = ThreadPoolExecutor(1)
        self._encode: Callable[..., EncodedFrame] = encode_jpeg
        if codec != "jpeg":
            self._encode = H264Encoder(live.size, live.fps)
        # This holds the audio of each frame since the last one that was sent.
        self._buffered_audio: deque[bytes] = deque(maxlen=ceil(MAX_BUFFERED_SECONDS * live.fps))
        self._events: list[dict[str, Any]] = []
        self._played_samples = self._unacked = self._interrupts = 0
        self._in_turn = False
        # An interrupt waits for a frame that is being read. That frame could otherwise take speech from after
        # the interrupt, and go out before its confirmation, so that the client would drop it.
        self._reading = asyncio.Lock()
        self._deadline = asyncio.timeout(ACK_TIMEOUT_SECONDS)

    async def run(self, avatar_deleted: asyncio.Event) -> None:
        """Plays until the client leaves or goes silent, the avatar is deleted, or the server stops."""
        tasks: list[asyncio.Task[Any]] = []
        try:
            with closing(self._feeder):
                async with self._deadline:
                    tasks += map(asyncio.create_task, [self._receive(), self._play(), avatar_deleted.wait()])
                    await next(asyncio.as_completed(tasks))
            if avatar_deleted.is_set():
                for task in tasks:  # No frame may be sent while the socket closes.
                    task.cancel()
                await self._close(CloseCode.AVATAR_DELETED, "The avatar was deleted.")
        except WebSocketDisconnect:
            pass
        except TimeoutError:
            await self._close(CloseCode.SILENT, f"No ack came in {ACK_TIMEOUT_SECONDS} seconds.")
        except Exception:
            log.exception("live session failed")
            await self._close(CloseCode.FAILED, "Something went wrong on the server; its log has more.")
        finally:
            for task in tasks:
                task.cancel()
            self._thread.submit(self._live.close)
            self._thread.shutdown(wait=False)

    async def _close(self, code: CloseCode, reason: str) -> None:
        # RuntimeError means that the socket is closed already.
        with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
            await asyncio.wait_for(self._socket.close(code, reason), CLOSE_SECONDS)

    async def _receive(self) -> None:
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            try:
                await self._handle(message["bytes"] if message.get("text") is None else message["text"])
            except TalkfaceError as error:
                self._queue_error(error)

    async def _handle(self, message: bytes | str) -> None:
        if isinstance(message, bytes):
            self._feeder.put(message)
        elif (command := read_command(message)).type == "interrupt":
            async with self._reading:
                self._feeder.interrupt()
                self._interrupts += 1
        elif command.type == "expression":
            self._live.express(command.name)
        elif command.type == "use_jpeg":
            self._encode = encode_jpeg
        elif command.type != "ack":
            self._feeder.put(command)
        elif self._unacked and not self._deadline.expired():
            self._unacked -= 1
            self._deadline.reschedule(asyncio.get_running_loop().time() + ACK_TIMEOUT_SECONDS)

    def _queue_error(self, error: TalkfaceError) -> None:
        if len(self._events) < MAX_EVENTS:
            self._events.append({"type": "error", "code": error.code, "detail": public_message(error)})

    async def _play(self) -> None:
        live, loop = self._live, asyncio.get_running_loop()
        width, height = live.size
        started = {"type": "started", "width": width, "height": height, "fps": live.fps}
        started |= {"sample_rate": live.sample_rate, "codec": self._codec, "ai_generated": True}
        await self._socket.send_json(started)
        start, last_drawn = time.monotonic(), -1
        max_unacked = MAX_UNACKED_SECONDS * live.fps
        for index in count():
            due = start + index / live.fps
            await asyncio.sleep(due - time.monotonic())
            seconds = self._played_samples / live.sample_rate
            is_on_time = time.monotonic() - due < MAX_LATE_SECONDS
            # A late session still draws now and then, or the buffered audio would overflow.
            is_overdue = index - last_drawn > max_unacked
            draw = (is_on_time or is_overdue) and self._unacked < max_unacked
            async with self._reading:
                await self._confirm_interrupts(seconds)
                frame, picture = await loop.run_in_executor(self._thread, self._read, draw)
            await self._send_events(frame, seconds)
            self._buffered_audio.append(frame.audio.tobytes())
            self._played_samples += len(frame.audio)
            if picture:
                await self._send_frame(picture, frame.speaking, seconds)
                last_drawn = index

    def _read(self, draw: bool) -> tuple[LiveFrame, EncodedFrame | None]:
        frame = self._live.read(draw)
        return frame, self._encode(frame.image) if draw else None

    async def _confirm_interrupts(self, seconds: float) -> None:
        """Confirms interrupts between frames, so that none of the old audio follows a confirmation."""
        while self._interrupts:
            self._interrupts -= 1
            self._in_turn = False
            self._buffered_audio.clear()
            await self._socket.send_json({"type": "interrupted", "time": seconds})

    async def _send_events(self, frame: LiveFrame, seconds: float) -> None:
        events, self._events = self._events, []
        if frame.speaking and not self._in_turn:
            events.append({"type": "speech_started", "time": seconds})
        if frame.ends_turn:
            end = seconds + frame.speaking * len(frame.audio) / self._live.sample_rate
            events.append({"type": "speech_ended", "time": end})
        self._in_turn = (self._in_turn or frame.speaking) and not frame.ends_turn
        for event in events:
            await self._socket.send_json(event)

    async def _send_frame(self, picture: EncodedFrame, speaking: bool, seconds: float) -> None:
        audio = b"".join(self._buffered_audio)
        self._buffered_audio.clear()
        audio_seconds = (self._played_samples - len(audio) // 2) / self._live.sample_rate
        self._unacked += 1
        header = FRAME_HEADER.pack(seconds, audio_seconds, len(audio), picture.is_key, speaking)
        await self._socket.send_bytes(header + audio + picture.data)
