"""Runs the separator's network, which model_ckpts/separation/README.md describes, chunk by chunk."""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from talkface.pipelines.speech.separation.spectrum import (
    BINS,
    FRAMES_PER_SECOND,
    Spectrum,
    frame_bounds,
    stft,
)

MODEL = BUNDLED_MODELS / "separation" / "separator.onnx"
CHUNK_FRAMES = 8 * FRAMES_PER_SECOND
CONTEXT_FRAMES = FRAMES_PER_SECOND  # The network also sees this much on each side of a chunk.
TOP_BINS = 224  # Above the network's band, the mask is the mean of these last bins, from 8 kHz up.


class Chunk(NamedTuple):
    start: int  # The inverse STFT of the spectrum begins at this sample, which may be negative.
    spectrum: Spectrum
    voice_mask: Floats  # [frames, bins]: the share of each bin's amplitude that is speech.


class Separator:
    """Separates one sound. `gate` has a value for each frame, and no speech is found where it is 0."""

    def __init__(self, sound: AudioBuffer, gate: Floats) -> None:
        self._sound, self._gate = sound, gate
        self._session = open_session(MODEL, threads=1)

    def chunks_with_speech(self) -> list[range]:
        """Returns the frames of each chunk in which the gate opens."""
        count = len(self._gate)
        chunks = (range(first, min(first + CHUNK_FRAMES, count)) for first in range(0, count, CHUNK_FRAMES))
        return [frames for frames in chunks if self._gate[frames.start : frames.stop].any()]

    def separate(self, frames: range) -> Chunk:
        rate = self._sound.rate
        first, stop = (
            max(frames.start - CONTEXT_FRAMES, 0),
            min(frames.stop + CONTEXT_FRAMES, len(self._gate)),
        )
        spectrum = stft(self._sound.read(*frame_bounds(first, stop, rate)), rate)
        inner = slice(frames.start - first, frames.stop - first)
        voice_mask = (1 - self._predict_mask(spectrum)[inner]) * self._gate[frames.start : frames.stop, None]
        return Chunk(frame_bounds(frames.start, frames.stop, rate)[0], spectrum[:, inner], voice_mask)

    def _predict_mask(self, spectrum: Spectrum) -> Floats:
        """Returns one mask for all channels, from their mean power, in which phases cannot cancel."""
        bins = spectrum.shape[2]
        power = np.mean(np.abs(spectrum[..., :BINS]) ** 2, axis=0)
        [mask] = self._session.run(["mask"], {"power": np.pad(power, ((0, 0), (0, max(BINS - bins, 0))))})
        above = mask[:, -TOP_BINS:].mean(axis=1, keepdims=True).repeat(max(bins - BINS, 0), axis=1)
        return np.concatenate([mask[:, :bins], above], axis=1)
