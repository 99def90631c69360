"""The short-time Fourier transform (STFT) that the separator works on, in training and in use.

Windows are set in seconds, so a bin has the same frequency at every sample rate and nothing is resampled.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from talkface.pipelines.arrays import Floats

FRAMES_PER_SECOND = 50
HOPS_PER_WINDOW = 3  # A window lasts 60 ms, so bins are 16.7 Hz apart.
BINS = 704  # The network sees this many bins, which reach 11.7 kHz.

Spectrum = NDArray[np.complex64]  # [channels, frames, bins]


def hop_samples(rate: int) -> int:
    return round(rate / FRAMES_PER_SECOND)


def frame_bounds(first: int, stop: int, rate: int) -> tuple[int, int]:
    """Returns the range of samples under frames `first` to `stop`. Frame 0 ends one hop into the audio."""
    return (first + 1 - HOPS_PER_WINDOW) * hop_samples(rate), stop * hop_samples(rate)


def stft(samples: Floats, rate: int) -> Spectrum:
    """Transforms audio [samples, channels], without padding it."""
    window = _hann(rate)
    frames = sliding_window_view(np.ascontiguousarray(samples.T), len(window), axis=1)
    return np.fft.rfft(frames[:, :: hop_samples(rate)] * window).astype(np.complex64, copy=False)


def istft(spectrum: Spectrum, rate: int) -> Floats:
    """Inverts `stft`. The result fades in and out, so that those of consecutive frames add up."""
    hop, window = hop_samples(rate), _hann(rate)
    channels, count, _ = spectrum.shape
    frames = np.fft.irfft(spectrum, len(window)) * (window * hop / np.sum(window**2))
    hops = np.zeros((channels, count + HOPS_PER_WINDOW - 1, hop), np.float32)
    for index, part in enumerate(np.split(frames, HOPS_PER_WINDOW, axis=2)):
        hops[:, index : index + count] += part
    return hops.reshape(channels, -1).T


def _hann(rate: int) -> Floats:
    return np.hanning(HOPS_PER_WINDOW * hop_samples(rate) + 1)[:-1].astype(np.float32)
