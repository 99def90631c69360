"""A stream of speech in; a frame's sound and motion out whenever one is asked for."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.audio.resampling import Resampler
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.lips.lookahead import VIEW_SECONDS, LookaheadLips
from talkface.pipelines.motion.motion import Lips, Motion
from talkface.pipelines.speech.stream import AudioFrame, SpeechStream

# The share of the lips' motion that is shown changes by so much a frame: before speech, and after it.
OPENING_STEP, SHUTTING_STEP = 0.5, 0.34
FORESIGHT_STEP = 0.34  # likewise, the share of the foreseen lips in it


class _Taken(NamedTuple):
    sound: AudioFrame
    foreseen: Lips | None = None


class LiveMotionGenerator:
    """The speech model hears all that is played, even silence, so nothing jumps as speech starts or ends."""

    def __init__(self, fps: float, sample_rate: int, seed: int, liveliness: float) -> None:
        self.speech, self._rate = SpeechStream(sample_rate, fps), sample_rate
        self._performer = MotionGenerator(fps, seed, liveliness, live=True)
        self._resample, self._foresight = Resampler(sample_rate, SAMPLE_RATE), LookaheadLips(sample_rate)
        self._taken: deque[_Taken] = deque()  # heard by the speech model, and not yet played
        self._motion = Motion.at_rest(1)  # of the latest frames
        self._ahead = 0  # how many of those are still to be shown; below 0 if the motion is behind the sound
        self._foreseen = Lips.at_rest(1)  # the last that were
        self._lip_share = self._foreseen_share = 0.0
        while self._ahead < 1:  # so that speech at the very start has its look-ahead too
            self._take()

    def interrupt(self) -> None:
        self.speech.clear()
        self._foresight = LookaheadLips(self._rate)
        self._taken = deque(_Taken(AudioFrame(np.zeros_like(sound.audio), False)) for sound, _ in self._taken)

    def next_frame(self) -> tuple[AudioFrame, Motion]:
        while not self._taken or (self._ahead < 1 and not self._is_worth_waiting()):
            self._take()
        motion = self._motion[-max(self._ahead, 1) :][:1]
        if self._ahead < 1:  # the head carries on as it was going, or it would stop and then jump
            carried_on = self._motion[-2:-1].head.blend(motion.head, np.array([2 - self._ahead]))
            motion = replace(motion, head=carried_on)
        self._ahead -= 1
        near_speech = any(sound.speaking for sound, _ in self._taken)
        sound, foreseen = self._taken.popleft()
        self._foreseen = foreseen or self._foreseen
        self._foreseen_share = _moved(self._foreseen_share, FORESIGHT_STEP if foreseen else -FORESIGHT_STEP)
        self._lip_share = _moved(self._lip_share, OPENING_STEP if near_speech else -SHUTTING_STEP)
        lips = motion.lips.blend(self._foreseen, np.array([self._foreseen_share])).scaled(self._lip_share)
        return sound, replace(motion, lips=lips)

    def _is_worth_waiting(self) -> bool:
        """When only the look-ahead is late, lips that lag for a frame are better than a gap in the sound."""
        return self._taken[-1].sound.speaking and self.speech.in_turn and not self.speech.ready

    def _take(self) -> None:
        coming, sound = self.speech.peek(VIEW_SECONDS), self.speech.take()
        self._taken.append(
            _Taken(sound, self._foresight(*coming, len(sound.audio)) if sound.speaking else None)
        )
        if sound.ends_turn:
            self._foresight = LookaheadLips(self._rate)
        motion = self._performer.push(self._resample(sound.audio) / np.float32(2**15))
        self._motion = self._motion[-max(self._ahead, 2) :].then(motion)
        self._ahead += len(motion)


def _moved(share: float, step: float) -> float:
    return min(max(share + step, 0), 1)
