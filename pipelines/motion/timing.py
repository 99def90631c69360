"""Works out how many frames a video has, and which moment of a track each one shows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Integers
from talkface.pipelines.motion.track import Track
from talkface.pipelines.options.base import Fit

SAME_LENGTH_SECONDS = 0.25  # A track and audio this close in length are taken to be one recording.
SINGLE_FRAME_FPS = 30.0  # A video of one frame has no rate, so it is given this one.
MAX_FPS = 240.0


def frame_count(seconds: float, fps: float) -> int:
    return max(1, round(seconds * fps))


def fit_track(track: Track, frames: int, fps: float, fit: Fit = "auto") -> Track:
    """Returns the track with one entry for each frame.

    It is either stretched over the frames, or played at its own speed, back and forth if it is too short.
    """
    last = len(track) - 1
    if fit == "stretch" or (fit == "auto" and abs(track.seconds - frames / fps) <= SAME_LENGTH_SECONDS):
        positions = np.linspace(0, last, frames)
    else:
        positions = last - np.abs(np.arange(frames) * track.fps / fps % max(2 * last, 1) - last)
    resample = partial(interpolate, positions, np.arange(len(track)))
    parts: dict[str, Any] = {name: part.map(resample) for name, part in track.parts().items()}
    return replace(track, fps=fps, keypoints=resample(track.keypoints), **parts)


def interpolate(times: AnyFloats, known_times: AnyFloats | Integers, values: AnyFloats) -> Floats:
    """Interpolates `values` [known, ...] linearly at `times` [n]. Beyond the ends, it holds them."""
    columns = [np.interp(times, known_times, column) for column in values.reshape(len(values), -1).T]
    return np.stack(columns, axis=1, dtype=np.float32).reshape(len(times), *values.shape[1:])


def even_times(times: Doubles) -> tuple[Doubles, float]:
    """Returns evenly spaced times that cover a video whose frames came at `times`, and their rate."""
    intervals = np.diff(times)
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return times[:1], SINGLE_FRAME_FPS
    # Rounding biases the median, and dropped frames the mean, so this averages the intervals near the median.
    median = np.quantile(intervals, 0.5, method="lower")
    fps = float(1 / intervals[np.abs(intervals - median) <= median / 4].mean())
    decimals = len(str(len(times))) + 1  # The longer the video is, the more exact its rate must be.
    fps = min(round(fps, decimals), MAX_FPS)
    return np.arange(frame_count(times.max() + 1 / fps, fps)) / fps, fps
