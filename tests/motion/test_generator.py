from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.motion import Motion, in_windows
from talkface.pipelines.speech.recording import open_speech


@pytest.fixture(scope="module")
def speech(examples):
    with open_speech(examples / "speech.wav") as opened:
        yield opened


def joined(chunks):
    return Motion.join(list(chunks))


def assert_same(motion, other, atol=2e-3):
    motion.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol), other)


@settings(max_examples=15)
@given(st.floats(1, 120), st.integers(1, 300), st.integers(0, 2 * SAMPLE_RATE))
def test_any_rate_gives_as_many_frames_as_are_asked_for(speech, fps, frames, samples):
    motion = joined(MotionGenerator(fps, 1).generate([speech.read(0, samples)], frames))
    assert len(motion) == frames
    motion.map(lambda values: np.testing.assert_array_less(np.abs(values), 10))


def test_the_frame_rate_only_samples_the_motion(speech):
    slow, fast = (joined(MotionGenerator(fps, 1).generate(speech.chunks(), 5 * fps)) for fps in (12, 60))
    assert_same(slow, fast[::5])


@given(st.lists(st.integers(0, 40), max_size=8), st.integers(1, 24))
def test_windows_hold_every_frame_once(lengths, size):
    numbered = replace(Motion.at_rest(sum(lengths)), shoulders_cm=np.arange(sum(lengths)))
    edges = np.cumsum([0, *lengths])
    windows = list(in_windows((numbered[a:b] for a, b in pairwise(edges)), size))
    assert [frame for window in windows for frame in window.shoulders_cm] == list(range(sum(lengths)))
    assert all(len(window) == size for window in windows[:-1])


def test_a_stream_in_40_ms_chunks_gives_the_files_motion_80_ms_late(speech):
    chunk, generator = SAMPLE_RATE // 25, MotionGenerator(25, 1, live=True)
    pushed = [generator.push(speech.read(at, at + chunk)) for at in range(0, 3 * SAMPLE_RATE, chunk)]
    assert [len(motion) for motion in pushed] == [0] + [1] * 74  # The first frame needs two chunks.
    whole = joined(MotionGenerator(25, 1, live=True).generate(speech.chunks(), 74))
    assert_same(joined(pushed), whole, atol=0.1)  # The streaming model rounds its activations to 8 bits.
