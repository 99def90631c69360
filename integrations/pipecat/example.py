"""Speaks a 16-bit WAV file through a pipeline, and saves the face as a GIF. It needs only a talkface server.

python example.py http://127.0.0.1:8000 photo.jpg speech.wav face.gif
"""

import asyncio
import os
import sys
import wave

import PIL.Image
from pipecat.frames.frames import EndFrame, Frame, OutputImageRawFrame, TTSAudioRawFrame, TTSStoppedFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.workers.runner import WorkerRunner
from pipecat_talkface import TalkfaceVideoService


class PictureCollector(FrameProcessor):
    """Collects the pictures. In a bot, `transport.output()` takes its place."""

    def __init__(self) -> None:
        super().__init__()
        self.pictures: list[PIL.Image.Image] = []

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, OutputImageRawFrame):
            self.pictures.append(PIL.Image.frombytes("RGB", frame.size, frame.image))
        await self.push_frame(frame, direction)


def read_speech(path: str) -> TTSAudioRawFrame:
    """Returns a WAV file as a frame. In a bot, a TTS service sends these."""
    with wave.open(path) as file:
        return TTSAudioRawFrame(file.readframes(file.getnframes()), file.getframerate(), file.getnchannels())


async def main(url: str, photo: str, speech: str, output: str) -> None:
    face, collector = (
        TalkfaceVideoService(url, image=photo, api_key=os.getenv("AVATAR_API_KEY")),
        PictureCollector(),
    )
    worker = PipelineWorker(Pipeline([face, collector]), enable_rtvi=False)
    await worker.queue_frames([read_speech(speech), TTSStoppedFrame(), EndFrame()])
    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()
    if not collector.pictures:
        raise SystemExit("No picture came. The log above says why.")
    collector.pictures[0].save(
        output, save_all=True, append_images=collector.pictures[1:], duration=40, loop=0
    )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
