"""Gives a live session the audio and motion of its next frame, from speech that is still arriving."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.audio.resampling import Resampler
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.lips.lookahead import PEEK_SECONDS, LookaheadLips
from talkface.pipelines.motion.lips.prediction import to_floats
from talkface.pipelines.motion.motion import Lips, Motion
from talkface.pipelines.speech.stream import AudioFrame, SpeechStream

# The lips' motion fades in before speech and out after it. Its weight changes by this much in a frame.
LIP_FADE_IN_PER_FRAME = 0.5
LIP_FADE_OUT_PER_FRAME = 0.34
LOOKAHEAD_FADE_PER_FRAME = 0.34  # The low-latency lips and the lookahead lips crossfade at this rate.


class _QueuedFrame(NamedTuple):
    sound: AudioFrame
    lookahead_lips: Lips | None = None


class LiveMotionGenerator:
    """Generates a live session's motion.

    The low-latency lip model gets all that is played, even silence, so nothing jumps as speech starts or
    ends. Where audio has arrived early, the more accurate lookahead model's lips replace its own.
    """

    def __init__(self, fps: float, sample_rate: int, seed: int, liveliness: float) -> None:
        self.speech, self._sample_rate = SpeechStream(sample_rate, fps), sample_rate
        self._generator = MotionGenerator(fps, seed, liveliness, live=True)
        self._resample = Resampler(sample_rate, SAMPLE_RATE)
        self._lookahead = LookaheadLips(sample_rate)
        self._queue: deque[_QueuedFrame] = deque()  # The generator has had these, and they are yet to play.
        self._motion = Motion.at_rest(1)  # These are the latest frames that were generated.
        self._frames_ahead = 0  # This many of them are yet to be shown. Below 0, the motion lags the audio.
        self._lookahead_lips = Lips.at_rest(1)  # The latest are kept, so that they can fade out.
        self._lip_weight = self._lookahead_weight = 0.0
        while self._frames_ahead < 1:  # Speech at the very start then has its 80 ms of lookahead too.
            self._queue_frame()

    def interrupt(self) -> None:
        """Drops all speech that has not been played."""
        self.speech.clear()
        self._lookahead = LookaheadLips(self._sample_rate)
        silence = (AudioFrame(np.zeros_like(sound.audio), speaking=False) for sound, _ in self._queue)
        self._queue = deque(map(_QueuedFrame, silence))

    def next_frame(self) -> tuple[AudioFrame, Motion]:
        while not self._queue or (self._frames_ahead < 1 and not self._is_starved()):
            self._queue_frame()
        motion = self._motion[-max(self._frames_ahead, 1) :][:1]
        if self._frames_ahead < 1:  # The head's motion is extrapolated, or it would stop and then jump.
            head = self._motion[-2:-1].head.blend(motion.head, np.array([2 - self._frames_ahead]))
            motion = replace(motion, head=head)
        self._frames_ahead -= 1

        near_speech = any(sound.speaking for sound, _ in self._queue)
        sound, lookahead_lips = self._queue.popleft()
        self._lookahead_lips = lookahead_lips or self._lookahead_lips
        crossfade = LOOKAHEAD_FADE_PER_FRAME if lookahead_lips else -LOOKAHEAD_FADE_PER_FRAME
        self._lookahead_weight = _clamp(self._lookahead_weight + crossfade)
        fade = LIP_FADE_IN_PER_FRAME if near_speech else -LIP_FADE_OUT_PER_FRAME
        self._lip_weight = _clamp(self._lip_weight + fade)
        lips = motion.lips.blend(self._lookahead_lips, np.array([self._lookahead_weight]))
        return sound, replace(motion, lips=lips.scaled(self._lip_weight))

    def _is_starved(self) -> bool:
        """Returns whether the audio that follows the queued speech is late.

        The lips then lag for a frame, which is better than a gap in the sound.
        """
        return self._queue[-1].sound.speaking and self.speech.in_turn and not self.speech.ready

    def _queue_frame(self) -> None:
        upcoming, ends_turn = self.speech.peek(PEEK_SECONDS)
        sound = self.speech.take()
        lips = self._lookahead(upcoming, ends_turn, len(sound.audio)) if sound.speaking else None
        self._queue.append(_QueuedFrame(sound, lips))
        if sound.ends_turn:
            self._lookahead = LookaheadLips(self._sample_rate)
        motion = self._generator.push(to_floats(self._resample(sound.audio)))
        self._motion = self._motion[-max(self._frames_ahead, 2) :].then(motion)
        self._frames_ahead += len(motion)


def _clamp(weight: float) -> float:
    return min(max(weight, 0), 1)
