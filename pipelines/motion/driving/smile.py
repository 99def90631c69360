"""Tells a driver's smile from their speech, which also spreads the lips but never for long."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats
from talkface.pipelines.tracking.smoothing import smooth

SYLLABLES_SECONDS = 0.6  # A median over this time leaves out the shapes of speech.
SIGMA_SECONDS = 0.1  # A Gaussian filter of this width then rounds off the median's steps.
REST_PERCENTILE = 20  # This percentile of a shot's sizes is taken for the person at rest.
# Someone who rests above this range smiles throughout, and someone below it is pouting and not at rest.
REST_RANGE_CM = (-0.2, 0)
SMILE_RANGE_CM = (0.25, 0.95)  # A smile starts and is full at these sizes beyond rest.


def find_smile(sizes_cm: Floats, fps: float) -> Floats:
    """Returns the smile on each frame of a shot, from 0 to 1, given its `landmarks.smile_size`."""
    # SciPy has a median filter, but importing it would delay the start of every video.
    radius = round(SYLLABLES_SECONDS * fps / 2)
    held_cm = np.median(sliding_window_view(np.pad(sizes_cm, radius, "edge"), 2 * radius + 1), 1)
    rest_cm = np.clip(np.percentile(held_cm, REST_PERCENTILE), *REST_RANGE_CM)
    smile = np.interp(held_cm - rest_cm, SMILE_RANGE_CM, [0, 1]).astype(np.float32)
    return smooth(smile, SIGMA_SECONDS * fps)
