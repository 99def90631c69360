"""Adds a voice to other sound without clipping."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.prefetch import read_ahead

CEILING = 10 ** (-1 / 20)  # Peaks stay 1 dB under full scale, because lossy codecs overshoot.
STEPS_PER_SECOND = 500  # The limiter's gain is computed this often.
RAMP_STEPS = 5  # The gain moves over twice this many steps, before a peak and after it.


def add_voice(background: AudioBuffer, voice: AudioBuffer, gain: float, context: Context) -> None:
    """Adds the amplified voice in place. Where the voice is silent, the background keeps its samples."""
    step = background.rate // STEPS_PER_SECOND
    margin = 2 * (RAMP_STEPS + 1) * step

    def mix(start: int, stop: int) -> tuple[int, Floats]:
        # Every block has its steps at the same samples, so neighbouring blocks agree on the gain.
        first, last = start - start % step - margin, stop + -stop % step + margin
        mixed = _limited_sum(background.read(first, last), gain * voice.read(first, last), step)
        return start, mixed[start - first : stop - first]

    # A block is written only after the next, whose margin overlaps it, has been read.
    for start, block in read_ahead((mix(*bounds) for bounds in voice.block_bounds(0, voice.samples)), 1):
        background.write(start, block)
        context.report(Stage.MIXING, start / voice.rate, voice.seconds)


def _limited_sum(background: Floats, voice: Floats, step: int) -> Floats:
    """Lowers the sum around each peak that the voice pushes over the ceiling."""
    total = background + voice
    peaks, old_peaks = (np.abs(x).reshape(len(x) // step, -1).max(axis=1) for x in (total, background))
    ceilings = np.maximum(old_peaks, CEILING)
    reductions = 1 - ceilings / np.maximum(peaks, ceilings)
    if not reductions.any():
        return total
    # Holding each reduction for longer than it is smoothed keeps all of it at the peak.
    held = sliding_window_view(np.pad(reductions, RAMP_STEPS + 1), 2 * RAMP_STEPS + 3).max(axis=1)
    smoothed = sliding_window_view(np.pad(held, RAMP_STEPS), 2 * RAMP_STEPS + 1).mean(axis=1)
    gains = 1 - np.interp(np.arange(len(total)), (np.arange(len(peaks)) + 0.5) * step, smoothed)
    return total * gains[:, None].astype(np.float32)
