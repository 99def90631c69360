"""Finds where footage has the speaker's own sound, by comparing their lips with the lip model's output."""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Integers, Mask
from talkface.pipelines.motion.motion import Lips

MAX_LAG_SECONDS = 0.2  # The footage may be this far out of sync.
WINDOW_SECONDS = 1.5  # The sound is judged in windows of about this length.
MIN_CORRELATION = 0.4  # In a window of their own sound, the filmed gap follows the model's this closely.
MIN_MOVEMENT_CM = 0.1  # Both gaps also have this standard deviation.
MIN_OWN_SECONDS = 1.4  # Less of their own sound than this may be chance, and is not used.


class OwnSound(NamedTuple):
    """Both fields have an entry for each of the speaker's observations."""

    predicted: Lips  # This is the model's output for the footage's sound, brought into sync.
    is_own: Mask  # The speaker is heard here, and not someone else or nobody.


def find_own_sound(predicted: Lips, frames: Integers, filmed_gaps: AnyFloats, fps: float) -> OwnSound:
    """Takes the model's output for every frame, and the gaps that were filmed on these `frames`."""
    max_lag = round(MAX_LAG_SECONDS * fps)
    shifted = ((frames + lag).clip(0, len(predicted) - 1) for lag in range(-max_lag, max_lag + 1))
    predicted = predicted[max(shifted, key=lambda rows: _agreement(predicted.gap_cm[rows], filmed_gaps))]
    is_own = np.zeros(len(frames), bool)
    for rows in np.array_split(np.arange(len(frames)), max(round(len(frames) / fps / WINDOW_SECONDS), 1)):
        is_own[rows] = _agreement(predicted.gap_cm[rows], filmed_gaps[rows]) > MIN_CORRELATION
    return OwnSound(predicted, is_own & (is_own.sum() >= MIN_OWN_SECONDS * fps))


def _agreement(predicted_gaps: AnyFloats, filmed_gaps: AnyFloats) -> float:
    """Returns the correlation of two series of gaps, or 0 if either hardly moves."""
    if not len(filmed_gaps) or min(predicted_gaps.std(), filmed_gaps.std()) < MIN_MOVEMENT_CM:
        return 0
    return float(np.corrcoef(predicted_gaps, filmed_gaps)[0, 1])
