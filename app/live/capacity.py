"""Measures how much of a server a live session takes, by drawing and encoding a few of its frames."""

import time
from functools import cache
from importlib.resources import files
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.live import Live, PreparedAvatar
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio, read_samples
from talkface.pipelines.media.video.live_codecs import H264Encoder
from talkface.pipelines.runtime.cpus import usable_cpus

WARM_UP_FRAMES = 6  # These are not timed. They open any footage, and start the lips moving.
GROUP_FRAMES = 3  # Some of a session's work is done once for this many frames, so they are timed together.
GROUPS = 3  # The median group counts, so that one slow moment, such as a garbage collection, does not.
TRIAL_FRAMES = WARM_UP_FRAMES + GROUPS * GROUP_FRAMES
TRIAL_FPS = 25
# The sessions share one interpreter's lock, so further cores would add little.
MAX_CORES = 2
# A served frame costs nearly twice a timed one, as it goes through the socket and finds the processor's
# caches cold. Sessions also wait for each other's hold on the interpreter. At 0.5, they dropped frames.
USABLE_SHARE = 0.35

_frame_seconds: WeakKeyDictionary[PreparedAvatar, float] = WeakKeyDictionary()


def session_load(avatar: PreparedAvatar, fps: float) -> float:
    """Returns the share of this server's capacity that a speaking session takes."""
    if avatar not in _frame_seconds:
        _frame_seconds[avatar] = _time_frames(avatar)
    return _frame_seconds[avatar] * fps / (USABLE_SHARE * min(usable_cpus(), MAX_CORES))


def _time_frames(avatar: PreparedAvatar) -> float:
    """Returns the CPU time of a frame in the costliest case, which is speech that arrives just in time."""
    with Live(avatar, fps=TRIAL_FPS, sample_rate=SAMPLE_RATE) as live:
        encode, seconds = H264Encoder(live.size, live.fps), []
        for chunk in np.split(_trial_speech(), TRIAL_FRAMES):
            began = time.thread_time()  # Unlike the clock, this hardly depends on what else is running.
            live.push(chunk)
            image = live.read().image
            assert image is not None
            encode(image)
            seconds.append(time.thread_time() - began)
    return float(np.median(np.reshape(seconds[WARM_UP_FRAMES:], (GROUPS, GROUP_FRAMES)).mean(1)))


@cache
def _trial_speech() -> Pcm16:
    """Returns the loudest part of the page's example, because an open mouth is the costliest to draw."""
    samples = np.concatenate(
        [*read_samples(open_audio(Path(str(files("talkface.app.web") / "example.mp3"))))]
    )
    length = TRIAL_FRAMES * SAMPLE_RATE // TRIAL_FPS
    parts = samples[: len(samples) // length * length].reshape(-1, length)
    return (parts[np.abs(parts).sum(1).argmax()].clip(-1, 1) * np.iinfo(np.int16).max).astype(np.int16)
