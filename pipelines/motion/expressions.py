"""Eases a face from one named expression to the next, for files, scenes and live sessions alike."""

from bisect import insort
from collections.abc import Iterable
from dataclasses import replace
from operator import itemgetter

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.motion.motion import EXPRESSION_SHAPES, Motion
from talkface.pipelines.options.motion import ExpressionName

EASE_SECONDS = 0.6  # A change of expression takes this long.
LEAD_SECONDS = 0.3  # A change whose time is known starts this much earlier, as a face runs ahead of a voice.


class ExpressionEasing:
    """Adds an expression to consecutive frames of motion. How they are divided makes no difference.

    The first frame shows `first` in full. Each of `changes` is a time in seconds, and the next expression.
    """

    def __init__(
        self,
        fps: float,
        first: ExpressionName = "neutral",
        changes: Iterable[tuple[float, ExpressionName]] = (),
    ) -> None:
        self._fps, self._frames_done = fps, 0
        self._settled = _weights_of(first)
        # These changes have not finished. They are in order of the time at which each starts.
        self._changes = [(max(seconds - LEAD_SECONDS, 0), name) for seconds, name in changes]
        self._changes.sort(key=itemgetter(0))

    def set(self, name: ExpressionName) -> None:
        """Starts to ease towards an expression, so that the next frame already shows a little of it."""
        insort(self._changes, ((self._frames_done - 1) / self._fps, name), key=itemgetter(0))

    def __call__(self, motion: Motion) -> Motion:
        """Returns the next frames with their expression. It is exactly constant once a change is over."""
        times = (self._frames_done + np.arange(len(motion))) / self._fps
        self._frames_done += len(motion)
        weights = np.tile(self._settled, (len(motion), 1))
        for start, name in self._changes:
            if start >= self._frames_done / self._fps:
                break
            share = smoothstep(times - start, 0, EASE_SECONDS).astype(np.float32)[:, None]
            weights = (1 - share) * weights + share * _weights_of(name)
        while self._changes and self._changes[0][0] + EASE_SECONDS <= self._frames_done / self._fps:
            self._settled = _weights_of(self._changes.pop(0)[1])
        # A named expression takes the place of a driver's, so that the two never add up to a grimace.
        weights += motion.expression.weights * (1 - weights.sum(1, keepdims=True))
        return replace(motion, expression=replace(motion.expression, weights=weights))


def _weights_of(name: ExpressionName) -> Floats:
    return np.array([name == shape for shape in EXPRESSION_SHAPES], np.float32)
