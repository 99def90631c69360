"""Confines audio to a range without a click."""

import numpy as np

from talkface.pipelines.arrays import Floats

FADE_SECONDS = 0.01


def fade_within(block: Floats, first: int, start: int, stop: int, rate: int) -> Floats:
    """Silences audio outside samples `start` to `stop`, with a fade inside each. It begins at `first`."""
    positions = np.arange(first, first + len(block))
    fade = np.minimum(positions + 1 - start, stop - positions) / (FADE_SECONDS * rate)
    return block * np.clip(fade, 0, 1).astype(np.float32)[:, None]
