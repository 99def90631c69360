"""Brings every voice to one loudness."""

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.loudness import measure_loudness

TARGET_LUFS = -20.0
MAX_PEAK = 0.95  # This amplitude leaves the encoder some headroom.
MAX_GAIN_DB = 40.0  # A sentence that needs more is near silence, and is not brought up to the target.


def normalize_loudness(samples: Floats, sample_rate: int) -> Floats:
    """Returns a sentence at `TARGET_LUFS`, or as near to it as its peak allows."""
    if not samples.any():
        return samples
    gain_db = min(TARGET_LUFS - measure_loudness(samples, sample_rate), MAX_GAIN_DB)
    return samples * np.float32(min(10 ** (gain_db / 20), MAX_PEAK / np.abs(samples).max()))
