"""The order of a socket session's messages, at moments that a real socket cannot be made to hit."""

import asyncio
import json
import time
from types import SimpleNamespace

import numpy as np

from talkface.app.live.protocol import FRAME_HEADER
from talkface.app.live.session import SocketSession
from talkface.pipelines import Live


def test_speech_that_follows_an_interrupt_is_sent_after_its_confirmation(media):
    async def run(live):
        loop, incoming, sent, read = asyncio.get_running_loop(), asyncio.Queue(), [], live.read

        def slow_first_read(draw):
            live.read = read
            for message in ({"text": json.dumps({"type": "interrupt"})}, {"bytes": speech.tobytes()}):
                loop.call_soon_threadsafe(incoming.put_nowait, {"type": "websocket.receive"} | message)
            time.sleep(0.1)
            return read(draw)

        async def send_json(event):
            sent.append(event["type"])

        async def send_bytes(frame):
            if FRAME_HEADER.unpack_from(frame)[-1]:
                incoming.put_nowait({"type": "websocket.disconnect"})
                sent.append("speech")

        live.read = slow_first_read
        socket = SimpleNamespace(receive=incoming.get, send_json=send_json, send_bytes=send_bytes)
        await SocketSession(socket, live, SimpleNamespace(close=lambda: None), "jpeg").run(asyncio.Event())
        return sent

    speech, live = np.ones(16000, np.int16), Live(media.image, fps=10)
    live.read()  # At this frame rate, no audio is queued ahead after the first frame.
    assert asyncio.run(run(live))[:4] == ["started", "interrupted", "speech_started", "speech"]
