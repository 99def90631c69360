"""Measures the fades in footage, which a layout then applies to its whole frame."""

from contextlib import closing
from math import isqrt

import numpy as np

from talkface.pipelines.arrays import Doubles, true_spans
from talkface.pipelines.compose.fades import Fade
from talkface.pipelines.context import Context
from talkface.pipelines.media.video.decode import Video, read_frames
from talkface.pipelines.progress import Stage
from talkface.pipelines.tracking.fades import BLANK_LEVELS, contrast, fading_out

THUMBNAIL_SIDE_PIXELS = 64  # Frames are measured at about this size.
MAX_END_VISIBILITY = 0.2  # A fade inside footage goes at least this far. Anything less is a change of light.


def measure_fades(video: Video, context: Context) -> dict[int, Fade]:
    """Returns the fade of each frame that is fading in or out, by the frame's index."""
    contrasts, colours = [], []
    shrink = max(isqrt(video.pixels) // THUMBNAIL_SIDE_PIXELS, 1)
    with closing(read_frames(video, context.limits, shrink, exact=True)) as frames:
        for seconds, thumbnail in frames:
            context.report(Stage.CHECKING, seconds, video.seconds)
            contrasts.append(contrast(thumbnail))
            colours.append(thumbnail.mean((0, 1)))
    last = len(contrasts) - 1
    fades_in = _fades_out(np.array(contrasts[::-1]), np.array(colours[::-1]), video.frame_seconds)
    return {
        last - index: fade._replace(steady_frame=last - fade.steady_frame) for index, fade in fades_in.items()
    } | _fades_out(np.array(contrasts), np.array(colours), video.frame_seconds)


def _fades_out(contrasts: Doubles, colours: Doubles, frame_seconds: float) -> dict[int, Fade]:
    """A fade mixes a picture with one colour, so it scales the contrast and moves the mean colour alike."""
    fades = {}
    for start, stop in true_spans(fading_out(contrasts.astype(np.float32), frame_seconds)).tolist():
        steady, faintest = start - 1, start + int(contrasts[start:stop].argmin())
        end = contrasts[faintest] / contrasts[steady]
        if end > MAX_END_VISIBILITY and stop < len(contrasts):
            continue
        red, green, blue = ((colours[faintest] - end * colours[steady]) / (1 - end)).clip(0, 255).tolist()
        stop = faintest + 1
        while (
            stop < len(contrasts) and contrasts[stop] <= min(contrasts[faintest], BLANK_LEVELS) + BLANK_LEVELS
        ):
            stop += 1
        for index in range(start, stop):
            fades[index] = Fade(
                min(float(contrasts[index] / contrasts[steady]), 1), (red, green, blue), steady
            )
    return fades
