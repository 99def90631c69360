"""More exact lips for a live turn, where its sound has come early enough to look ahead."""

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.audio.resampling import Resampler
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from talkface.pipelines.motion.lips.streaming import LOOKAHEAD_DELAY, StreamingLipModel
from talkface.pipelines.motion.motion import Lips

BATCH_SECONDS = 0.4  # the network hears so much in little more time than one step
VIEW_SECONDS = LOOKAHEAD_DELAY / STEPS_PER_SECOND + BATCH_SECONDS + 0.25  # with room for the longest frame


class LookaheadLips:
    """For one turn."""

    def __init__(self, sample_rate: int) -> None:
        self._rate, self._resample = sample_rate, Resampler(sample_rate, SAMPLE_RATE)
        self._listener = StreamingLipModel(prompt=False)
        self._unheard = np.zeros(0, np.int16)
        self._spoken = self._seen = 0  # samples of the turn
        self._lips, self._first_step = Lips.at_rest(0), 0
        self._finished = False

    def __call__(self, coming: Floats, is_all: bool, frame_samples: int) -> Lips | None:
        """For the frame with which the `coming` sound starts. `is_all` if the turn ends with that sound."""
        self._unheard = np.concatenate([self._unheard, coming[self._seen - self._spoken :]])
        self._seen = self._spoken + len(coming)
        if len(self._unheard) >= (1 if is_all else BATCH_SECONDS * self._rate):
            samples, self._unheard = self._resample(self._unheard) / np.float32(2**15), self._unheard[:0]
            self._lips = self._lips.then(self._listener.push(samples).lips)
        if is_all and not self._finished:
            self._lips, self._finished = self._lips.then(self._listener.flush().lips), True
        step = self._spoken / self._rate * STEPS_PER_SECOND
        self._spoken += frame_samples
        past = min(int(step) - self._first_step, len(self._lips))
        self._lips, self._first_step = self._lips[past:], self._first_step + past
        return self._lips.at(np.array([step % 1])) if len(self._lips) else None
