"""Sound in, the motion of each frame out, for a file and for a stream alike."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.driving.driver import DrivingMotion
from talkface.pipelines.motion.idle.generator import IdleMotionGenerator
from talkface.pipelines.motion.lips.offline import OfflineLipModel
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND, LipPrediction
from talkface.pipelines.motion.lips.streaming import StreamingLipModel
from talkface.pipelines.motion.motion import Motion


class MotionGenerator:
    """One session's state. How the sound is cut into chunks makes no difference.

    When `live`, a frame waits for at most 80 ms of later sound.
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
        self._speech_model, self._idle = (
            StreamingLipModel() if live else OfflineLipModel(),
            IdleMotionGenerator(seed, liveliness),
        )
        self._frames = self._steps = 0  # so far
        self._last_step = Motion.at_rest(1)

    def push(self, samples: Floats) -> Motion:
        """The frames that are final once these samples, mono float32 at 16 kHz, are heard."""
        return self._perform(self._speech_model.push(samples))

    def flush(self) -> Motion:
        """The frames that were waiting for later sound."""
        return self._perform(self._speech_model.flush())

    def perform(self, chunks: Iterable[Floats], frames: int) -> Iterator[Motion]:
        """So many frames, of the sound and then of silence."""
        silence = repeat(LipPrediction.at_rest(STEPS_PER_SECOND))
        for motion in filter(len, chain(self._spoken(chunks), map(self._perform, silence))):
            yield motion[:frames]
            if (frames := frames - len(motion)) <= 0:
                return

    def _spoken(self, chunks: Iterable[Floats]) -> Iterator[Motion]:
        yield from map(self.push, chunks)
        yield self.flush()

    def _perform(self, heard: LipPrediction) -> Motion:
        if not len(heard):
            return Motion.at_rest(0)
        first_frame = self._frames
        motion = self._at_frames(self._idle(heard))
        return self._driver.over(motion, first_frame) if self._driver else motion

    def _at_frames(self, new_steps: Motion) -> Motion:
        """The frames that fall after the last step, and up to the last of these."""
        steps, first_step = self._last_step.then(new_steps), self._steps - 1
        self._last_step, self._steps = steps[-1:], self._steps + len(new_steps)
        stop = int((self._steps - 1) * self._fps / STEPS_PER_SECOND) + 1
        positions = np.arange(self._frames, stop) * STEPS_PER_SECOND / self._fps - first_step
        self._frames = stop
        return steps.at(positions)


def lip_motion_at(times: Floats, chunks: Iterable[Floats]) -> Iterator[Motion]:
    """The lips alone, at rising `times` in seconds that need not be evenly spaced."""
    steps = times * STEPS_PER_SECOND
    known, first = Motion.at_rest(0), 0
    for chunk in MotionGenerator(STEPS_PER_SECOND, 0, liveliness=0).perform(chunks, int(steps[-1]) + 2):
        known = known.then(chunk)
        ready = int(np.searchsorted(steps, first + len(known) - 1))
        yield known.at(np.maximum(steps[:ready] - first, 0))
        steps, first, known = steps[ready:], first + max(len(known) - 1, 0), known[-1:]
