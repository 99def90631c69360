"""Where footage fades to or from a plain colour, judged by the contrast of its frames."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, true_spans

BLANK_LEVELS = 0.5  # a frame with less contrast is one plain colour
WINDOW_SECONDS = 0.2  # contrast is compared across this time, so that repeated frames do not split a fade
MIN_LOSS_PER_SECOND = 0.1  # as a share of the contrast; a slower change is taken for a change of light
MIN_LOSS = 0.5  # the share of its contrast that the picture loses over a whole fade
MAX_STEP = 0.6  # the share of that loss that one frame may take; a larger step is a cut


def contrast(thumbnail: Image) -> float:
    """Returns the standard deviation of a frame's levels. A fade to any colour takes it to zero."""
    return float(cv2.meanStdDev(thumbnail)[1].mean())


def loopable_frames(contrasts: Floats, cuts: list[int], frame_seconds: float) -> range:
    """Returns the last stretch of footage that holds no cut, fade or blank frame.

    `cuts` holds the first frame of each shot, and then the number of frames.
    """
    fading = _fading_out(contrasts, frame_seconds) | _fading_out(contrasts[::-1], frame_seconds)[::-1]
    steady = true_spans(~fading & (contrasts >= BLANK_LEVELS)).tolist()
    start, stop = steady[-1] if steady else (0, len(contrasts))
    return range(max(start, *(cut for cut in cuts if cut < stop)), stop)


def _fading_out(contrasts: Floats, frame_seconds: float) -> Floats:
    """Returns a bool for each frame."""
    window = max(1, round(WINDOW_SECONDS / frame_seconds))
    later = np.pad(contrasts, (0, window), "edge")[window:]
    falling = later < contrasts * (1 - MIN_LOSS_PER_SECOND * WINDOW_SECONDS)
    fading = np.zeros(len(contrasts), bool)
    for start, stop in true_spans(falling):
        ramp = contrasts[start : stop + window]
        loss, steps = ramp[0] - ramp.min(), -np.diff(ramp)
        if loss >= MIN_LOSS * ramp[0] and steps.max() <= MAX_STEP * loss:
            fading[start + 1 : stop + window] = True
    return fading
