"""The short-time Fourier transform (STFT) that the separator works on.

Windows are set in seconds, so a bin has the same frequency at every sample rate and nothing is resampled.
"""

FRAMES_PER_SECOND = 50
HOPS_PER_WINDOW = 3  # A window lasts 60 ms, so bins are 16.7 Hz apart.
BINS = 704  # The network sees this many bins, which reach 11.7 kHz.
