"""Measures integrated loudness in LUFS, as ITU-R BS.1770 defines it.

The K-weighting is applied to each step's spectrum, so that long audio can be measured piece by piece.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats

STEPS_PER_SECOND = 10
STEPS_PER_BLOCK = 4  # Gating looks at overlapping blocks of 400 ms.
OFFSET_DB = -0.691  # This cancels the weighting's gain at 1 kHz.
ABSOLUTE_GATE_LUFS = -70
RELATIVE_GATE_DB = -10
K_WEIGHTING_RATE = 48_000  # The standard gives its two filters for this sample rate.
K_WEIGHTING = (  # Each filter is a numerator and a denominator: first a high shelf, and then a high-pass.
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1, -1.69065929318241, 0.73248077421585)),
    ((1, -2, 1), (1, -1.99004745483398, 0.99007225036621)),
)


def measure_loudness(samples: Floats, rate: int) -> float:
    """Returns the loudness of audio, [samples] or [samples, channels], whose full scale is 1.

    Silence measures minus infinity.
    """
    return gated_loudness(weighted_powers(samples, rate))


def weighted_powers(samples: Floats, rate: int) -> Doubles:
    """Returns the K-weighted power of each step, summed over the channels. The last step is padded."""
    step = round(rate / STEPS_PER_SECOND)
    channels = np.atleast_2d(samples.T)
    padded = np.pad(channels, ((0, 0), (0, -len(samples) % step)))
    spectrum = np.fft.rfft(padded.reshape(len(channels), -1, step))
    weights = _k_weights(np.fft.rfftfreq(step, 1 / rate))
    return 2 * (np.abs(spectrum) ** 2 * weights).sum(axis=(0, 2)) / step**2


def gated_loudness(powers: Doubles) -> float:
    """Returns the loudness of a series of `weighted_powers`, leaving out its pauses."""
    if not len(powers):
        return -np.inf
    blocks = sliding_window_view(powers, min(STEPS_PER_BLOCK, len(powers))).mean(axis=1)
    blocks = blocks[blocks > 10 ** ((ABSOLUTE_GATE_LUFS - OFFSET_DB) / 10)]
    if not len(blocks):
        return -np.inf
    blocks = blocks[blocks > blocks.mean() * 10 ** (RELATIVE_GATE_DB / 10)]
    return float(OFFSET_DB + 10 * np.log10(blocks.mean()))


def _k_weights(hertz: AnyFloats) -> Doubles:
    """Returns the K-weighting's power gain at each frequency."""
    z = np.exp(2j * np.pi * np.minimum(hertz / K_WEIGHTING_RATE, 0.5))
    gains = [np.polyval(numerator, z) / np.polyval(denominator, z) for numerator, denominator in K_WEIGHTING]
    return np.abs(np.prod(gains, axis=0)) ** 2
