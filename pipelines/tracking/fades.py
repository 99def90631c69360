"""Finds where footage fades to or from a plain colour, by the contrast of its frames."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, Mask, true_spans

BLANK_LEVELS = 0.5  # A frame with less contrast is one plain colour.
WINDOW_SECONDS = 0.2  # Contrast is compared across this time, so that repeated frames do not split a fade.
MIN_LOSS_PER_SECOND = 0.1  # A slower loss of this share of the contrast is taken for a change of light.
MIN_LOSS = 0.5  # A whole fade takes at least this share of the picture's contrast.
MAX_STEP = 0.6  # One frame may take this share of that loss. A larger step is a cut.


def contrast(thumbnail: Image) -> float:
    """Returns the standard deviation of a frame's levels. A fade to any colour takes it to zero."""
    return float(cv2.meanStdDev(thumbnail)[1].mean())


def loopable_frames(contrasts: Floats, cuts: list[int], frame_seconds: float) -> range:
    """Returns the last range of frames that holds no cut, fade or blank frame.

    `cuts` holds the first frame of each shot, and then the number of frames.
    """
    fading = fading_out(contrasts, frame_seconds) | fading_out(contrasts[::-1], frame_seconds)[::-1]
    steady = true_spans(~fading & (contrasts >= BLANK_LEVELS)).tolist()
    start, stop = steady[-1] if steady else (0, len(contrasts))
    return range(max(start, *(cut for cut in cuts if cut < stop)), stop)


def fading_out(contrasts: Floats, frame_seconds: float) -> Mask:
    """Returns whether each frame is part of a fade to a plain colour."""
    window = max(1, round(WINDOW_SECONDS / frame_seconds))
    later = np.pad(contrasts, (0, window), "edge")[window:]
    falling = later < contrasts * (1 - MIN_LOSS_PER_SECOND * WINDOW_SECONDS)
    fading = np.zeros(len(contrasts), bool)
    for start, stop in true_spans(falling):
        levels = contrasts[start : stop + window]
        loss, steps = levels[0] - levels.min(), -np.diff(levels)
        if loss >= MIN_LOSS * levels[0] and steps.max() <= MAX_STEP * loss:
            fading[start + 1 : stop + window] = True
    return fading
