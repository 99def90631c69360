"""Predicts more accurate lips for live speech whose audio has arrived early enough to look ahead in."""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.audio.resampling import Resampler
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND, LipPrediction, to_floats
from talkface.pipelines.motion.lips.streaming import LOOKAHEAD_DELAY_STEPS, StreamingLipModel

BATCH_SECONDS = 0.4  # The network takes little longer over this much audio than over one step.
FRAME_MARGIN_SECONDS = 0.25  # This leaves room for the longest frame.
HISTORY_SECONDS = 2  # A model that starts in the middle of a turn first gets at least this much of its past.
DELAY_SECONDS = LOOKAHEAD_DELAY_STEPS / STEPS_PER_SECOND
PEEK_SECONDS = DELAY_SECONDS + BATCH_SECONDS + FRAME_MARGIN_SECONDS


class Lookahead(NamedTuple):
    steps: LipPrediction  # These are all that are known, from the last one at or before a frame's start.
    offset: float  # The frame starts this fraction of a step after the first of them.


class LookaheadLips:
    """Predicts the lips of one turn, and is called once for each of its frames."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate, self._resample = sample_rate, Resampler(sample_rate, SAMPLE_RATE)
        self._model = StreamingLipModel(low_latency=False)
        self._batch: Pcm16 = np.zeros(0, np.int16)  # The model has not had these samples yet.
        self._samples_played = self._samples_received = 0
        self._steps, self._first_step = LipPrediction.at_rest(0), 0
        self._has_started = self._is_flushed = False

    def __call__(self, upcoming: Pcm16, ends_turn: bool, frame_samples: int) -> Lookahead | None:
        """Returns the known steps from the start of this frame on, or None if too little has arrived.

        `upcoming` starts with the frame's audio, and is `PEEK_SECONDS` long at most. `ends_turn` says that no
        more follows it.
        """
        self._batch = np.concatenate([self._batch, upcoming[self._samples_received - self._samples_played :]])
        self._samples_received = self._samples_played + len(upcoming)
        step = self._samples_played * STEPS_PER_SECOND / self._sample_rate
        # Speech that comes at its own pace is never early enough, and the model would run for nothing.
        is_early = len(upcoming) >= DELAY_SECONDS * self._sample_rate
        self._has_started |= is_early or (ends_turn and len(upcoming) >= self._samples_played)
        self._samples_played += frame_samples
        if not self._has_started:
            if len(self._batch) - len(upcoming) >= (HISTORY_SECONDS + 1) * self._sample_rate:
                self._batch = self._batch[self._sample_rate :]
                self._first_step += STEPS_PER_SECOND
            return None
        if len(self._batch) >= (1 if ends_turn else BATCH_SECONDS * self._sample_rate):
            self._steps = self._steps.then(self._model.push(to_floats(self._resample(self._batch))))
            self._batch = self._batch[:0]
        if ends_turn and not self._is_flushed:
            self._steps, self._is_flushed = self._steps.then(self._model.flush()), True
        past_steps = min(int(step) - self._first_step, len(self._steps))
        self._steps, self._first_step = self._steps[past_steps:], self._first_step + past_steps
        return Lookahead(self._steps, step % 1) if len(self._steps) else None
