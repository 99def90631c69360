"""Makes noise like a recording's room tone, to replace the part that is removed along with a voice."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats
from talkface.pipelines.speech.separation.separator import Chunk
from talkface.pipelines.speech.separation.spectrum import HOPS_PER_WINDOW, Spectrum, frame_bounds, stft

SMOOTHING_FRAMES = 7
SMOOTHING_BINS = 3
FLOOR_QUANTILE = 0.05
FLOOR_BIAS = 2.0  # Steady noise has about this many times the power of that quantile.
PAUSE_RANGE_DB = 2  # Frames whose level is this near to the lowest are pauses.
MIN_POWER = 1e-20


def noise_floor(spectrum: Spectrum) -> Floats:
    """Returns the power of the steady noise, [channels, 1, bins], from the lower of two estimates.

    The mean of the pauses is too high if music plays in them. A low quantile of each bin is too high if
    there are few pauses.
    """
    power = np.abs(spectrum) ** 2
    # Digital silence is padding and not the room, so frames that overlap any are left out.
    silent = np.convolve(~power.any(axis=(0, 2)), np.ones(2 * HOPS_PER_WINDOW + 1), "same")
    power = power[:, silent == 0]
    if power.shape[1] < SMOOTHING_FRAMES:
        return np.zeros((len(power), 1, power.shape[2]), np.float32)
    power = sliding_window_view(power, SMOOTHING_FRAMES, axis=1).mean(axis=3)
    power = np.pad(power, ((0, 0), (0, 0), (SMOOTHING_BINS // 2,) * 2), mode="edge")
    power = sliding_window_view(power, SMOOTHING_BINS, axis=2).mean(axis=3)
    levels_db = 10 * np.log10(power.mean(axis=0) + MIN_POWER).mean(axis=1)
    pauses = power[:, levels_db <= levels_db.min() + PAUSE_RANGE_DB].mean(axis=1, keepdims=True)
    return np.minimum(pauses, FLOOR_BIAS * np.quantile(power, FLOOR_QUANTILE, axis=1, keepdims=True))


def lost_room_tone(chunk: Chunk, floor: Floats, rate: int) -> Spectrum:
    """Returns noise with as much of the floor's power as the chunk's mask removes."""
    start, stop = frame_bounds(0, len(chunk.voice_mask), rate)
    random = np.random.default_rng(abs(chunk.start))  # A dub is the same each time that it is made.
    noise = stft(random.standard_normal((stop - start, 1), np.float32), rate)
    lost_power = floor * (1 - (1 - chunk.voice_mask) ** 2)
    return noise * np.sqrt(lost_power / np.mean(np.abs(noise) ** 2))
