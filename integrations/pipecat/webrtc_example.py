"""Shows the face in a browser over WebRTC, where it speaks a 16-bit WAV file at each press of a button.

pip install "./integrations/pipecat[webrtc]"
python webrtc_example.py http://127.0.0.1:8000 photo.jpg speech.wav

No STUN server is set, so the browser must be on this machine.
"""

import argparse
import asyncio
import os
from pathlib import Path

from aiohttp import web
from example import read_speech
from pipecat.frames.frames import InterruptionFrame, TTSStoppedFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.transports.base_transport import TransportParams
from pipecat.transports.smallwebrtc.connection import SmallWebRTCConnection
from pipecat.transports.smallwebrtc.transport import SmallWebRTCTransport
from pipecat.workers.runner import WorkerRunner
from pipecat_talkface import TalkfaceVideoService

SIDE_PIXELS = 512  # The transport stretches pictures to its own size, so the session is asked for the same.
FPS = 30  # aiortc stamps pictures at this rate, whatever their real one is.


async def run_bot(connection: SmallWebRTCConnection, arguments: argparse.Namespace) -> None:
    """Runs a pipeline for one viewer, until they leave."""
    params = TransportParams(
        audio_out_enabled=True,
        video_out_enabled=True,
        video_out_is_live=True,
        video_out_width=SIDE_PIXELS,
        video_out_height=SIDE_PIXELS,
        video_out_framerate=FPS,
    )
    transport = SmallWebRTCTransport(connection, params)
    face = TalkfaceVideoService(
        arguments.url,
        image=arguments.photo,
        api_key=os.getenv("AVATAR_API_KEY"),
        options={"size": f"{SIDE_PIXELS}x{SIDE_PIXELS}", "fps": FPS},
    )
    # In a bot, the speech-to-text, language and text-to-speech services go before the face.
    worker = PipelineWorker(Pipeline([transport.input(), face, transport.output()]), enable_rtvi=False)

    @transport.event_handler("on_app_message")
    async def on_button(_: SmallWebRTCTransport, message: dict[str, str], sender: str) -> None:
        if message["type"] == "speak":
            await worker.queue_frames([read_speech(arguments.speech), TTSStoppedFrame()])
        else:
            await worker.queue_frame(InterruptionFrame())

    @transport.event_handler("on_client_disconnected")
    async def on_leaving(*_: object) -> None:
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


def make_app(arguments: argparse.Namespace) -> web.Application:
    bots: set[asyncio.Task[None]] = set()

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(Path(__file__).with_suffix(".html"))

    async def answer_offer(request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # Another site's page cannot send this type.
            raise web.HTTPUnsupportedMediaType
        offer = await request.json()
        connection = SmallWebRTCConnection(ice_servers=[])
        await connection.initialize(offer["sdp"], offer["type"])
        bots.add(bot := asyncio.create_task(run_bot(connection, arguments)))
        bot.add_done_callback(bots.discard)
        return web.json_response(connection.get_answer())

    app = web.Application()
    app.add_routes([web.get("/", page), web.post("/offer", answer_offer)])
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("url", "photo", "speech"):
        parser.add_argument(name)
    parser.add_argument("--port", type=int, default=7860)
    arguments = parser.parse_args()
    web.run_app(make_app(arguments), host="127.0.0.1", port=arguments.port)
