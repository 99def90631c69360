"""Brings every voice to one loudness, as ITU-R BS.1770 measures it."""

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats

TARGET_LUFS = -20.0
MAX_PEAK = 0.95  # This amplitude leaves the encoder some headroom.
MAX_GAIN_DB = 40.0  # A sentence that needs more is near silence, and is not brought up to the target.
BLOCK_SECONDS = 0.4
BLOCK_STEP_SECONDS = 0.1
RELATIVE_GATE = 0.1  # Blocks with less than this share of the mean power are pauses, and do not count.
OFFSET_DB = -0.691  # This cancels the weighting's gain at 1 kHz.
# The standard's K-weighting is a high shelf and a high-pass filter, which it states for this sample rate.
FILTER_RATE = 48_000
K_WEIGHTING = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1, -1.69065929318241, 0.73248077421585)),
    ((1, -2, 1), (1, -1.99004745483398, 0.99007225036621)),
)


def normalize_loudness(samples: Floats, sample_rate: int) -> Floats:
    """Returns a sentence at `TARGET_LUFS`, or as near to it as its peak allows."""
    if not samples.any():
        return samples
    gain_db = min(TARGET_LUFS - measure_loudness(samples, sample_rate), MAX_GAIN_DB)
    return samples * np.float32(min(10 ** (gain_db / 20), MAX_PEAK / np.abs(samples).max()))


def measure_loudness(samples: Floats, sample_rate: int) -> float:
    """Returns the loudness of a sentence of mono audio, in LUFS."""
    energy = np.cumsum(np.r_[0, _k_weighted(samples, sample_rate) ** 2])
    block = min(round(BLOCK_SECONDS * sample_rate), len(samples))
    powers = (energy[block:] - energy[:-block])[:: round(BLOCK_STEP_SECONDS * sample_rate)] / block
    power = powers[powers >= RELATIVE_GATE * powers.mean()].mean()
    return float(OFFSET_DB + 10 * np.log10(power + np.finfo(float).tiny))


def _k_weighted(samples: Floats, sample_rate: int) -> Doubles:
    """Applies the filters' gain to the spectrum, which works at any sample rate."""
    size = 1 << len(samples).bit_length()
    frequencies = np.minimum(np.fft.rfftfreq(size, 1 / sample_rate), FILTER_RATE / 2)
    z = np.exp(2j * np.pi * frequencies / FILTER_RATE)
    gain = np.prod([np.abs(np.polyval(b, z) / np.polyval(a, z)) for b, a in K_WEIGHTING], axis=0)
    return np.fft.irfft(np.fft.rfft(samples, size) * gain, size)[: len(samples)]
