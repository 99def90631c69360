"""Gives a live session the audio and motion of its next frame, from speech that is still arriving.

A call of a network or of the idle generator costs nearly the same for one frame as for ten. So each runs on
as large a batch as the audio allows, and only the lips of speech that arrives just in time are predicted
frame by frame.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.audio.resampling import Resampler
from talkface.pipelines.motion.expressions import ExpressionEasing
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.lips.lookahead import PEEK_SECONDS, Lookahead, LookaheadLips
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES, STEPS_PER_SECOND, LipPrediction, to_floats
from talkface.pipelines.motion.lips.streaming import LOW_LATENCY_DELAY_STEPS, StreamingLipModel
from talkface.pipelines.motion.motion import Lips, Motion
from talkface.pipelines.options.motion import ExpressionName
from talkface.pipelines.speech.stream import AudioFrame, SpeechStream

# The lips' motion fades in before speech and out after it. Its weight changes by this much in a frame.
LIP_FADE_IN_PER_FRAME = 0.5
LIP_FADE_OUT_PER_FRAME = 0.34
LOOKAHEAD_FADE_PER_FRAME = 0.34  # The low-latency lips and the lookahead lips crossfade at this rate.
# When its lips are needed again, the low-latency model catches up on this many steps. They cover the queued
# frames at the lowest frame rate.
LOW_LATENCY_KEPT_STEPS = 32
HEAD_BATCH_STEPS = 12  # The head's motion is generated this far ahead, if the coming speech is known.
# If it is not, the head follows this many of the latest steps, and so lags the speech by about 80 ms.
LATE_HEAD_BATCH_STEPS = 6
# A frame and its forecast span at most this many frames. More would delay the frame that draws them all.
MAX_FORECAST_FRAMES = 6


class _QueuedFrame(NamedTuple):
    sound: AudioFrame
    lookahead: Lookahead | None = None


class _LowLatencyLips:
    """Takes all the audio that is played, even silence, and runs the model only when asked for lips."""

    def __init__(self, sample_rate: int) -> None:
        self._model, self._resample = StreamingLipModel(), Resampler(sample_rate, SAMPLE_RATE)
        self._batch: Pcm16 = np.zeros(0, np.int16)  # The model has not had these samples yet.
        self._samples_received = 0
        self._latest = LipPrediction.at_rest(LOW_LATENCY_KEPT_STEPS)

    @property
    def last_step(self) -> int:
        """The last step that the audio so far is enough to predict."""
        return self._samples_received // HOP_SAMPLES - LOW_LATENCY_DELAY_STEPS - 1

    def push(self, audio: Pcm16) -> None:
        samples = self._resample(audio)
        batch = np.concatenate([self._batch, samples])
        skipped_steps = max(len(batch) // HOP_SAMPLES - LOW_LATENCY_KEPT_STEPS, 0)
        self._batch = batch[skipped_steps * HOP_SAMPLES :]
        self._samples_received += len(samples)

    def latest(self) -> LipPrediction:
        """Returns the steps up to `last_step`."""
        if len(self._batch):
            steps = self._model.push(to_floats(self._batch))
            self._latest, self._batch = self._latest.then(steps)[-LOW_LATENCY_KEPT_STEPS:], self._batch[:0]
        return self._latest

    def at(self, step: float) -> Lips:
        """Returns the lips at a fractional step, or the newest if its audio is late."""
        index = LOW_LATENCY_KEPT_STEPS - 1 - max(self.last_step - step, 0)
        return self.latest().lips.at(np.array([index]))


class LiveMotionGenerator:
    """Generates a live session's motion.

    Where audio has arrived early, the more accurate lookahead model's lips replace the low-latency model's.
    """

    def __init__(
        self,
        fps: float,
        sample_rate: int,
        seed: int,
        liveliness: float,
        expression: ExpressionName = "neutral",
    ) -> None:
        self.speech, self.expression = SpeechStream(sample_rate, fps), ExpressionEasing(fps, expression)
        self._fps, self._sample_rate = fps, sample_rate
        self._low_latency, self._lookahead = _LowLatencyLips(sample_rate), LookaheadLips(sample_rate)
        self._head = MotionGenerator(fps, seed, liveliness, live=True)
        self._head_frames = Motion.at_rest(0)  # These were generated, and are yet to be shown.
        self._queue: deque[_QueuedFrame] = deque()  # The lip models have had these, and they are yet to play.
        self._frames_done = 0
        self._lookahead_lips = Lips.at_rest(1)  # The latest are kept, so that they can fade out.
        self._lip_weight = self._lookahead_weight = 0.0
        self._expression_weights = self._head_frames.expression.weights  # These are the last frame's.
        while self._low_latency.last_step < 0:  # Speech at the very start then has its lookahead too.
            self._queue_frame()

    def interrupt(self) -> None:
        """Drops all speech that has not been played."""
        self.speech.clear()
        self._lookahead = LookaheadLips(self._sample_rate)
        silence = (AudioFrame(np.zeros_like(sound.audio), speaking=False) for sound, _ in self._queue)
        self._queue = deque(map(_QueuedFrame, silence))

    def next_frame(self) -> tuple[AudioFrame, Motion]:
        """Returns the next frame's audio, and its motion followed by a forecast of any further frames."""
        step = self._frames_done * STEPS_PER_SECOND / self._fps
        self._frames_done += 1
        while not self._queue or (self._low_latency.last_step < step and not self._is_starved()):
            self._queue_frame()
        near_speech = any(sound.speaking for sound, _ in self._queue)
        sound, lookahead = self._queue.popleft()
        lips = self._next_lips(step, lookahead, near_speech)
        while not len(self._head_frames):
            self._head_frames = self._head.motion_for(self._speech_for_head(lookahead, near_speech))
        head, self._head_frames = self._head_frames[:MAX_FORECAST_FRAMES], self._head_frames[1:]
        return sound, self._with_forecast(head, lips, lookahead)

    def _with_forecast(self, head: Motion, lips: Lips, lookahead: Lookahead | None) -> Motion:
        """Gives the head's frames their lips and expression. Lips that are not known yet stay as they are."""
        frame = self.expression(head[:1])
        weights, last_weights = frame.expression.weights, self._expression_weights
        self._expression_weights = weights
        if not np.array_equal(weights, last_weights):  # A changing expression would spoil any forecast.
            return replace(frame, lips=lips)
        if lookahead and self._lookahead_weight == self._lip_weight == 1:
            lips = self._lips_from(lookahead, len(head))
        else:
            lips = lips[[0] * len(head)]
        return replace(
            head, lips=lips, expression=replace(head.expression, weights=weights.repeat(len(head), 0))
        )

    def _lips_from(self, lookahead: Lookahead, frames: int) -> Lips:
        steps = lookahead.offset + np.arange(frames) * STEPS_PER_SECOND / self._fps
        return lookahead.steps.lips.at(np.minimum(steps, len(lookahead.steps) - 1))

    def _next_lips(self, step: float, lookahead: Lookahead | None, near_speech: bool) -> Lips:
        """Advances the fades, and runs the low-latency model only if its lips are to be seen."""
        if lookahead:
            self._lookahead_lips = self._lips_from(lookahead, 1)
        crossfade = LOOKAHEAD_FADE_PER_FRAME if lookahead else -LOOKAHEAD_FADE_PER_FRAME
        self._lookahead_weight = _clamp(self._lookahead_weight + crossfade)
        fade = LIP_FADE_IN_PER_FRAME if near_speech else -LIP_FADE_OUT_PER_FRAME
        self._lip_weight = _clamp(self._lip_weight + fade)
        if not self._lip_weight:
            return Lips.at_rest(1)
        lips = self._lookahead_lips if self._lookahead_weight == 1 else self._low_latency.at(step)
        if 0 < self._lookahead_weight < 1:
            lips = lips.blend(self._lookahead_lips, np.array([self._lookahead_weight]))
        return lips if self._lip_weight == 1 else lips.scaled(self._lip_weight)

    def _speech_for_head(self, lookahead: Lookahead | None, near_speech: bool) -> LipPrediction:
        """Returns the steps that the head's next few frames are to follow."""
        if lookahead:
            return lookahead.steps[:HEAD_BATCH_STEPS]
        if near_speech:
            return self._low_latency.latest()[-LATE_HEAD_BATCH_STEPS:]
        return LipPrediction.at_rest(HEAD_BATCH_STEPS)

    def _is_starved(self) -> bool:
        """Returns whether the audio that follows the queued speech is late.

        The lips then lag for a frame, which is better than a gap in the sound.
        """
        return self._queue[-1].sound.speaking and self.speech.in_turn and not self.speech.ready

    def _queue_frame(self) -> None:
        upcoming, ends_turn = self.speech.peek(PEEK_SECONDS)
        sound = self.speech.take()
        lookahead = self._lookahead(upcoming, ends_turn, len(sound.audio)) if sound.speaking else None
        self._queue.append(_QueuedFrame(sound, lookahead))
        self._low_latency.push(sound.audio)
        if sound.ends_turn:
            self._lookahead = LookaheadLips(self._sample_rate)
        if sound.expression:
            self.expression.set(sound.expression)


def _clamp(weight: float) -> float:
    return min(max(weight, 0), 1)
