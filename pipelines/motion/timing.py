"""How many frames a video has, and which moment of a track each one shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.track import Track
from talkface.pipelines.options.base import Fit

SAME_LENGTH = 0.25  # seconds: this near, a track and the audio are taken to be one recording


def frame_count(seconds: float, fps: float) -> int:
    return max(1, round(seconds * fps))


def fit_track(track: Track, frames: int, fps: float, fit: Fit = "auto") -> Track:
    """The track with one entry for each frame: stretched over them, or else looped back and forth, or cut."""
    last = len(track) - 1
    if fit == "stretch" or (fit == "auto" and abs(track.seconds - frames / fps) <= SAME_LENGTH):
        positions = np.linspace(0, last, frames)
    else:
        positions = last - np.abs(np.arange(frames) * track.fps / fps % max(2 * last, 1) - last)
    known = np.arange(len(track))

    def resampled(values: Floats) -> Floats:
        return interpolate(positions, known, values)

    parts: dict[str, Any] = {name: part.map(resampled) for name, part in track.parts().items()}
    return replace(track, fps=fps, keypoints=resampled(track.keypoints), **parts)


def interpolate(times: Floats, known_times: Floats, values: Floats) -> Floats:
    """`values` [known, ...] at other times [n] -> [n, ...]: linear between them, held beyond the ends."""
    columns = [np.interp(times, known_times, column) for column in values.reshape(len(values), -1).T]
    return np.stack(columns, axis=1, dtype=np.float32).reshape(len(times), *values.shape[1:])


def even_times(times: Floats) -> tuple[Floats, float]:
    """Evenly spaced times, and their rate, that cover a video whose frames came at `times`."""
    steps = np.diff(times)
    steps = steps[steps > 0]
    if not len(steps):
        return times[:1], 30.0
    # The mean of the usual steps: rounded timestamps put the median off, and dropped frames the mean.
    usual = np.quantile(steps, 0.5, method="lower")
    fps = float(1 / steps[np.abs(steps - usual) <= usual / 4].mean())
    fps = min(round(fps, len(str(len(times))) + 1), 240.0)  # the longer the video, the more digits it needs
    return np.arange(frame_count(times.max() + 1 / fps, fps)) / fps, fps
