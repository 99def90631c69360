"""Tests with Pipecat's own tools. tests/service/test_integrations.py runs them with a server."""

import asyncio
import os
import wave
from pathlib import Path

import example
import numpy as np
import PIL.Image
from pipecat.frames.frames import (
    ErrorFrame,
    InterruptionFrame,
    OutputAudioRawFrame,
    OutputImageRawFrame,
    SpeechOutputAudioRawFrame,
    TTSAudioRawFrame,
    TTSStoppedFrame,
)
from pipecat.tests.utils import SleepFrame, run_test
from pipecat_talkface import TalkfaceVideoService

URL, IMAGE, KEY = (os.environ[f"AVATAR_{name}"] for name in ("URL", "IMAGE", "API_KEY"))
RATE = 24000  # This is Pipecat's default output rate, in hertz.


def run(*frames, api_key=KEY):
    service = TalkfaceVideoService(URL, image=IMAGE, api_key=api_key, options={"fps": 10})
    return asyncio.run(run_test(service, frames_to_send=frames, start_timeout=120))


def speech(samples, frame_type=TTSAudioRawFrame, interruptible=True):
    frame = frame_type(np.asarray(samples, np.int16).tobytes(), RATE, 1)
    frame.interruptible = interruptible
    return frame


def audio_of(frames):
    sound = np.frombuffer(b"".join(f.audio for f in frames if isinstance(f, OutputAudioRawFrame)), np.int16)
    return sound[sound != 0].tolist()


def test_speech_comes_out_whole_with_pictures_and_then_its_stop():
    stop = TTSStoppedFrame()
    down, up = run(speech(range(1, 5000)), speech(range(5000, 9000)), stop)
    assert audio_of(down[: down.index(stop)]) == audio_of(down) == list(range(1, 9000))
    picture = next(frame for frame in down if isinstance(frame, OutputImageRawFrame))
    assert picture.size == PIL.Image.open(IMAGE).size
    assert len(picture.image) == 3 * np.prod(picture.size)
    assert not [frame for frame in up if isinstance(frame, ErrorFrame)]


def test_an_interruption_drops_the_old_speech_and_is_passed_on():
    old, new = speech([1] * 60 * RATE), speech([2] * 3000)
    down, _ = run(
        old, SleepFrame(sleep=1), InterruptionFrame(), SleepFrame(sleep=0.1), new, TTSStoppedFrame()
    )
    [cut] = [index for index, frame in enumerate(down) if isinstance(frame, InterruptionFrame)]
    assert set(audio_of(down[:cut])) == {1}
    assert audio_of(down[cut:]) == [2] * 3000


def test_a_speech_stream_is_played_by_the_face_and_keeps_its_type():
    down, _ = run(speech(range(1, 9000), SpeechOutputAudioRawFrame))
    audio = [index for index, frame in enumerate(down) if isinstance(frame, OutputAudioRawFrame)]
    assert audio_of(down) == list(range(1, 9000))
    assert {type(down[index]) for index in audio} == {SpeechOutputAudioRawFrame}
    assert len(audio) > 1 and any(isinstance(f, OutputImageRawFrame) for f in down[audio[0] : audio[-1]])
    assert not any(isinstance(frame, TTSStoppedFrame) for frame in down)


def test_uninterruptible_speech_is_spoken_whole_and_the_speech_behind_it_is_dropped():
    notice, after = speech([1] * 2 * RATE, interruptible=False), speech([2] * RATE)
    down, _ = run(notice, after, SleepFrame(sleep=0.5), InterruptionFrame(), SleepFrame(sleep=0.1))
    assert audio_of(down) == [1] * 2 * RATE
    assert not any(frame.interruptible for frame in down if isinstance(frame, OutputAudioRawFrame))


def test_uninterruptible_speech_survives_when_the_speech_before_it_is_interrupted():
    old, notice = speech([1] * 60 * RATE), speech([2] * 3000, interruptible=False)
    down, _ = run(old, notice, SleepFrame(sleep=1), InterruptionFrame(), SleepFrame(sleep=0.1))
    [cut] = [index for index, frame in enumerate(down) if isinstance(frame, InterruptionFrame)]
    assert audio_of(down[cut:]) == [2] * 3000


def test_a_refusal_is_reported_and_the_bot_still_speaks():
    down, up = run(speech([5] * 100), TTSStoppedFrame(), api_key="wrong")
    assert ["API key" in frame.error for frame in up if isinstance(frame, ErrorFrame)] == [True]
    assert audio_of(down) == [5] * 100


def test_the_example_runs_on_sound_at_another_rate(tmp_path: Path):
    with wave.open(str(tmp_path / "in.wav"), "wb") as file:
        file.setparams((2, 2, 22050, 0, "NONE", ""))
        file.writeframes(np.arange(22050, dtype=np.int16).tobytes())
    asyncio.run(example.main(URL, IMAGE, str(tmp_path / "in.wav"), str(tmp_path / "face.gif")))
    assert PIL.Image.open(tmp_path / "face.gif").n_frames > 1
