"""Detects stresses and the ends of phrases in speech, and schedules blinks and breaths around them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.idle.library import load_library
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from talkface.pipelines.motion.motion import Series


@dataclass(frozen=True)
class ProsodyOptions:
    """The thresholds for prosodic events. Emphasis is that of `LipPrediction`."""

    min_stress_emphasis: float = 0.6  # A higher peak of emphasis is a stress.
    max_stress_emphasis: float = 1.3  # A higher peak gives no larger a stress.
    min_stress_interval_seconds: float = 0.6
    stress_gains: tuple[float, float] = (0.5, 1.3)  # Nobody marks every stress alike, so a gain is drawn.
    max_pause_emphasis: float = 0.04
    pause_seconds: float = 0.24  # A pause of this length ends a phrase.
    early_blink_share: float = 0.35  # Once this share of its wait is over, a phrase's end triggers a blink.
    breath_interval_seconds: tuple[float, float] = (3.6, 5.2)  # The end of a phrase cuts the wait short.
    min_breath_interval_seconds: float = 2


OPTIONS = ProsodyOptions()


@dataclass(frozen=True, eq=False)
class ProsodyEvents(Series):
    """Each array is 0 except at the steps where its event happens."""

    stress: Floats  # It is about 1 for a strong stress.
    phrase_end: Floats
    blink: Floats
    breath: Floats


@dataclass
class _Timer:
    start_seconds: float
    duration_seconds: float

    def elapsed_share(self, now: float) -> float:
        return (now - self.start_seconds) / self.duration_seconds


class ProsodyTracker:
    def __init__(self, random: Generator) -> None:
        self._random, self._steps_done = random, 0
        self._last_stress_seconds = -np.inf
        self._last_sound_seconds = np.inf  # It is infinite between phrases.
        self._last_emphasis = 0.0
        self._blink = self._start_blink_timer(0)
        # The first breath is due at once.
        self._breath = _Timer(-OPTIONS.min_breath_interval_seconds, OPTIONS.min_breath_interval_seconds)

    def __call__(self, emphasis: Floats) -> ProsodyEvents:
        """Returns the events of the next steps."""
        return ProsodyEvents(*np.array([self._step(value) for value in emphasis.tolist()], np.float32).T)

    def _step(self, emphasis: float) -> tuple[float, bool, bool, bool]:
        now, stress = self._steps_done / STEPS_PER_SECOND, 0.0
        is_past_peak = self._last_emphasis >= emphasis and self._last_emphasis > OPTIONS.min_stress_emphasis
        if is_past_peak and now - self._last_stress_seconds >= OPTIONS.min_stress_interval_seconds:
            gain = self._random.uniform(*OPTIONS.stress_gains)
            stress = min(self._last_emphasis, OPTIONS.max_stress_emphasis) * gain
            self._last_stress_seconds = now
        self._steps_done, self._last_emphasis = self._steps_done + 1, emphasis

        if emphasis > OPTIONS.max_pause_emphasis:
            self._last_sound_seconds = now
        if phrase_end := now - self._last_sound_seconds >= OPTIONS.pause_seconds:
            self._last_sound_seconds = np.inf
        if blink := self._blink.elapsed_share(now) >= (OPTIONS.early_blink_share if phrase_end else 1):
            self._blink = self._start_blink_timer(now)
        may_breathe = now - self._breath.start_seconds >= OPTIONS.min_breath_interval_seconds
        if breath := (phrase_end and may_breathe) or self._breath.elapsed_share(now) >= 1:
            self._breath = _Timer(now, self._random.uniform(*OPTIONS.breath_interval_seconds))
        return stress, phrase_end, blink, breath

    def _start_blink_timer(self, now: float) -> _Timer:
        return _Timer(now, float(self._random.choice(load_library().blink_gaps_seconds)))
