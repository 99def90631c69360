"""Computes speaker embeddings with Resemblyzer's network. Voices that are alike have a high cosine."""

from typing import NamedTuple

import numpy as np
import scipy  # Its submodules are slow to import, and load only when they are first used.
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Doubles, Floats, Integers
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech

NETWORK = BUNDLED_MODELS / "speakers" / "speaker_encoder.onnx"
EMBEDDING_SIZE = 256
# The network was trained with these four.
FFT_SAMPLES = 400
HOP_SAMPLES = 160
WINDOW_SAMPLES = round(1.6 * SAMPLE_RATE)
LEVEL_DBFS = -30

STEP_SECONDS = 0.4  # Windows start about this far apart.
PART_SAMPLES = 30 * SAMPLE_RATE  # A longer line is embedded in parts, which bounds the memory.
PAUSE_DB = 30  # Sound that is this far below the loud parts of its line is a pause.
LOUD_PERCENTILE = 95
KEPT_PAUSE_HOPS = 15  # The network was trained without long pauses, so they are shortened to this.
SILENCE_RMS = 1e-5


class Windows(NamedTuple):
    """The embeddings of overlapping windows of speech. There are none for silence."""

    embeddings: Floats  # [windows, EMBEDDING_SIZE], each of length 1.
    times: Doubles  # [windows]: the middle of each, in seconds.
    seconds: float  # This is the length of the speech, without its pauses.


NO_WINDOWS = Windows(np.empty((0, EMBEDDING_SIZE), np.float32), np.empty(0), 0)


class SpeakerEncoder:
    def __init__(self) -> None:
        self._session = open_session(NETWORK)

    def embed_line(self, speech: Speech, line: Line) -> Windows:
        first, last = round(line.start * SAMPLE_RATE), min(round(line.end * SAMPLE_RATE), speech.samples)
        parts = [
            self.embed(speech.read(start, min(start + PART_SAMPLES, last)), start / SAMPLE_RATE)
            for start in range(first, last, PART_SAMPLES)
        ]
        embeddings, times, seconds = zip(NO_WINDOWS, *parts)
        return Windows(np.concatenate(embeddings), np.concatenate(times), sum(seconds))

    def embed(self, samples: Floats, start_seconds: float = 0) -> Windows:
        """Embeds mono audio at `SAMPLE_RATE`. Speech shorter than a window is repeated to fill one."""
        spoken = _without_pauses(samples)
        if not len(spoken):
            return NO_WINDOWS
        spare = max(len(spoken) - WINDOW_SAMPLES, 0)
        starts = np.linspace(0, spare, 1 + round(spare / SAMPLE_RATE / STEP_SECONDS)).astype(int)
        windows = np.stack(
            [np.resize(samples[spoken[start:][:WINDOW_SAMPLES]], WINDOW_SAMPLES) for start in starts]
        )
        embeddings = self._session.run(None, {"power": power_spectra(windows)})[0]
        middles = spoken[starts + min(len(spoken), WINDOW_SAMPLES) // 2]
        return Windows(embeddings, start_seconds + middles / SAMPLE_RATE, len(spoken) / SAMPLE_RATE)


def mean_embedding(embeddings: Floats) -> Floats:
    """Returns the mean of [n, EMBEDDING_SIZE], scaled to length 1."""
    total = embeddings.sum(axis=0)
    return total / np.linalg.norm(total)


def power_spectra(windows: Floats) -> Floats:
    """Turns samples [windows, samples] into the network's input, [frames, windows, frequencies]."""
    levelled = windows * (10 ** (LEVEL_DBFS / 20) / np.maximum(_rms(windows), SILENCE_RMS))[:, None]
    frames = sliding_window_view(levelled, FFT_SAMPLES, axis=1)[:, ::HOP_SAMPLES].swapaxes(0, 1)
    hann = np.hanning(FFT_SAMPLES + 1)[:-1].astype(np.float32)
    return np.square(np.abs(np.fft.rfft(frames * hann))).astype(np.float32)


def _without_pauses(samples: Floats) -> Integers:
    """Returns the indices of the samples that remain when long pauses are shortened."""
    hops = len(samples) // HOP_SAMPLES
    if not hops:
        return np.arange(0)
    levels = _rms(samples[: hops * HOP_SAMPLES].reshape(hops, HOP_SAMPLES))
    threshold = max(np.percentile(levels, LOUD_PERCENTILE) * 10 ** (-PAUSE_DB / 20), SILENCE_RMS)
    return np.flatnonzero(
        np.repeat(scipy.ndimage.maximum_filter1d(levels, KEPT_PAUSE_HOPS) > threshold, HOP_SAMPLES)
    )


def _rms(rows: Floats) -> Floats:
    return np.sqrt(np.square(rows).mean(axis=1))
