"""The moments that a body answers: stresses and the ends of phrases, and with them blinks and breaths."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.idle.library import load_library
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from talkface.pipelines.motion.motion import Series

STRESS_EMPHASIS, MAX_EMPHASIS = 0.6, 1.3
STRESS_APART_SECONDS = 0.6
STRESS_SIZES = (0.5, 1.3)  # nobody answers every stress alike
LULL_EMPHASIS, LULL_SECONDS = 0.04, 0.24  # so quiet for so long ends a phrase
EARLY_BLINK = 0.35  # a phrase's end brings a blink forward once this share of the wait for it is over
BREATH_SECONDS = (3.6, 5.2)  # apart, unless a phrase ends first
MIN_BREATH_SECONDS = 2


@dataclass(frozen=True, eq=False)
class ProsodyEvents(Series):
    """Each is 0 but at the step where it happens."""

    stress: Floats  # about 1 for a strong one
    phrase_end: Floats
    blink: Floats
    breath: Floats


@dataclass
class _Wait:
    start: float  # seconds
    length: float

    def share(self, now: float) -> float:
        return (now - self.start) / self.length


class ProsodyTracker:
    def __init__(self, random: Generator) -> None:
        self._random, self._steps = random, 0
        self._last_stress, self._last_sound = -np.inf, np.inf  # seconds; infinity once the phrase has ended
        self._blink, self._breath = self._wait_to_blink(0), _Wait(-MIN_BREATH_SECONDS, MIN_BREATH_SECONDS)
        self._emphasis = 0.0

    def __call__(self, emphasis: Floats) -> ProsodyEvents:
        return ProsodyEvents(*np.array([self._step(value) for value in emphasis.tolist()], np.float32).T)

    def _step(self, emphasis: float) -> tuple[float, bool, bool, bool]:
        now, stress = self._steps / STEPS_PER_SECOND, 0.0
        peak = emphasis <= self._emphasis > STRESS_EMPHASIS
        if peak and now - self._last_stress >= STRESS_APART_SECONDS:
            stress, self._last_stress = (
                min(self._emphasis, MAX_EMPHASIS) * self._random.uniform(*STRESS_SIZES),
                now,
            )
        self._steps, self._emphasis = self._steps + 1, emphasis

        if emphasis > LULL_EMPHASIS:
            self._last_sound = now
        if phrase_end := now - self._last_sound >= LULL_SECONDS:
            self._last_sound = np.inf
        if blink := self._blink.share(now) >= (EARLY_BLINK if phrase_end else 1):
            self._blink = self._wait_to_blink(now)
        rested = now - self._breath.start >= MIN_BREATH_SECONDS
        if breath := (phrase_end and rested) or self._breath.share(now) >= 1:
            self._breath = _Wait(now, self._random.uniform(*BREATH_SECONDS))
        return stress, phrase_end, blink, breath

    def _wait_to_blink(self, now: float) -> _Wait:
        return _Wait(now, float(self._random.choice(load_library().blink_gaps_seconds)))
