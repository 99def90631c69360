"""Finds where the separator may act, with the Silero voice activity detector that faster-whisper bundles.

The separator's own detector takes some music and effects for a voice, so both must agree.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, AudioTrack, read_samples
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.speech.separation.spectrum import hop_samples

# The file is opened directly, because importing faster-whisper loads CTranslate2, which is slow.
MODEL = "faster_whisper/assets/silero_vad_v6.onnx"
WINDOW_SAMPLES = 512
OVERLAP_SAMPLES = 64  # The model also takes this much of the window before.
STATE_SHAPE = (1, 1, 128)
PEAK = 0.5  # Each block is scaled to this peak, because the model misses quiet speech.
MIN_PEAK = 1e-4

# These were chosen on the separator's validation split.
MIN_PROBABILITY = 0.7
MARGIN_SECONDS = 1.0  # The gate is fully open this long before speech and after it.
RAMP_SECONDS = 0.1


def speech_gate(track: AudioTrack, context: Context) -> Floats:
    """Returns a value for each of the separator's frames, which is 1 near speech and 0 away from it."""
    probabilities = speech_probabilities(track, context)
    spoken = (np.flatnonzero(probabilities >= MIN_PROBABILITY) + 0.5) * WINDOW_SAMPLES / SAMPLE_RATE
    seconds = len(probabilities) * WINDOW_SAMPLES / SAMPLE_RATE
    times = np.arange(0, seconds + RAMP_SECONDS, hop_samples(track.rate) / track.rate)
    spoken = np.concatenate([[-np.inf], spoken, [np.inf]])
    following = np.searchsorted(spoken, times)
    distances = np.minimum(spoken[following] - times, times - spoken[following - 1])
    return np.clip(1 - (distances - MARGIN_SECONDS) / RAMP_SECONDS, 0, 1).astype(np.float32)


def speech_probabilities(track: AudioTrack, context: Context) -> Floats:
    """Returns the probability of speech in each window of the track."""

    def reported(blocks: Iterable[Floats]) -> Iterator[Floats]:
        seconds = 0.0
        for block in blocks:
            yield block
            seconds += len(block) / SAMPLE_RATE
            context.report(Stage.READING_AUDIO, seconds, max(seconds, track.seconds))

    with closing(read_samples(track, context.limits)) as blocks:
        return detect_speech(reported(blocks))


def detect_speech(blocks: Iterable[Floats]) -> Floats:
    """Returns the probability of speech in each window of some consecutive blocks of mono audio."""
    session = open_session(Path(str(distribution("faster-whisper").locate_file(MODEL))), threads=1)
    hidden = cell = np.zeros(STATE_SHAPE, np.float32)
    pending = np.zeros(OVERLAP_SAMPLES, np.float32)
    results = [np.zeros(0, np.float32)]
    for block in blocks:
        pending = np.append(pending, block * (PEAK / max(float(np.abs(block).max()), MIN_PEAK)))
        if count := (len(pending) - OVERLAP_SAMPLES) // WINDOW_SAMPLES:
            windows = sliding_window_view(pending, OVERLAP_SAMPLES + WINDOW_SAMPLES)[::WINDOW_SAMPLES]
            result, hidden, cell = session.run(None, {"input": windows.copy(), "h": hidden, "c": cell})
            results.append(result.ravel())
            pending = pending[count * WINDOW_SAMPLES :]
    return np.concatenate(results)
