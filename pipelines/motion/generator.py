"""Generates the motion of each frame from speech audio, for a file and for a stream alike."""

from collections.abc import Iterable, Iterator
from itertools import repeat

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats
from talkface.pipelines.motion.driving.driver import DrivingMotion
from talkface.pipelines.motion.idle.generator import IdleMotionGenerator
from talkface.pipelines.motion.lips.offline import OfflineLipModel
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND, LipPrediction
from talkface.pipelines.motion.lips.streaming import StreamingLipModel
from talkface.pipelines.motion.motion import Motion


class MotionGenerator:
    """Holds the state of one video or session. How its audio is divided into chunks changes only rounding.

    The models work in steps of 1 / `STEPS_PER_SECOND` seconds, between which the frames are interpolated.
    With `live`, a frame waits for at most 80 ms of later audio.
    """

    def __init__(
        self,
        fps: float,
        seed: int,
        liveliness: float = 1,
        driver: DrivingMotion | None = None,
        live: bool = False,
    ) -> None:
        self._fps, self._driver = fps, driver
        self._lip_model = StreamingLipModel() if live else OfflineLipModel()
        self._idle = IdleMotionGenerator(seed, liveliness)
        self._frames_done = self._steps_done = 0
        self._last_step = Motion.at_rest(1)

    def push(self, samples: Floats) -> Motion:
        """Takes mono samples at 16 kHz, and returns the frames that they complete."""
        return self.motion_for(self._lip_model.push(samples))

    def generate(self, chunks: Iterable[Floats], frames: int) -> Iterator[Motion]:
        """Yields the motion of exactly `frames` frames. Silence follows the end of the audio."""
        for motion in filter(len, map(self.motion_for, self._predict_forever(chunks))):
            yield motion[:frames]
            if (frames := frames - len(motion)) <= 0:
                return

    def _predict_forever(self, chunks: Iterable[Floats]) -> Iterator[LipPrediction]:
        yield from map(self._lip_model.push, chunks)
        yield self._lip_model.flush()
        yield from repeat(LipPrediction.at_rest(STEPS_PER_SECOND))

    def motion_for(self, prediction: LipPrediction) -> Motion:
        """Returns the frames that fall after the previous step, and up to the last of the predicted ones."""
        if not len(prediction):
            return Motion.at_rest(0)
        steps = self._last_step.then(self._idle(prediction))
        first_step, first_frame = self._steps_done - 1, self._frames_done
        self._last_step = steps[-1:]
        self._steps_done += len(prediction)
        self._frames_done = int((self._steps_done - 1) * self._fps / STEPS_PER_SECOND) + 1
        motion = steps.at(
            np.arange(first_frame, self._frames_done) * STEPS_PER_SECOND / self._fps - first_step
        )
        return self._driver.override(motion, first_frame) if self._driver else motion


def lip_motion_at(times: Doubles, chunks: Iterable[Floats]) -> Iterator[Motion]:
    """Yields the motion of the lips alone, at increasing `times` in seconds that may be unevenly spaced."""
    positions = times * STEPS_PER_SECOND  # These are the fractional steps that are still to be yielded.
    steps, first_step = Motion.at_rest(0), 0
    for chunk in MotionGenerator(STEPS_PER_SECOND, 0, liveliness=0).generate(chunks, int(positions[-1]) + 2):
        steps = steps[-1:].then(chunk)
        last_step = first_step + len(steps) - 1
        ready = int(np.searchsorted(positions, last_step))
        yield steps.at(np.maximum(positions[:ready] - first_step, 0))
        positions, first_step = positions[ready:], last_step
