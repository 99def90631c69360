"""Motion matching: plays stretches of real motion, each chosen to follow the last and to suit the speech."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.motion.idle.library import CUE_SECONDS, FPS, load_library
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from talkface.pipelines.motion.motion import Motion

FADE_SECONDS = 0.5  # from one stretch to the next
STRETCH_SECONDS = (1.0, 3.0)
PACE = (0.9, 1.15)  # each is played this much slower or faster
LISTENING_PACE = 0.6  # and in a pause, slower still
MIN_FRAMES_LEFT = 1.6 * FPS

# A candidate's cost is the sum of its squared differences, each in these units.
POSE_RAD, POSE_CM, SPEED_RAD_PER_FRAME, CUE_CM = 0.035, 0.5, 0.006, 0.2
REUSE_COST = 8  # for each earlier playing
REUSE_HALF_LIFE_SECONDS = 600
TURN_SECONDS, TURN_RAD = (
    0.7,
    0.025,
)  # as a phrase ends, each such turn that comes so soon takes 1 off the cost
MAX_TURN_RAD = 0.12
CHANCE = 1.0  # the spread of the random part of the cost


@dataclass
class _Playhead:
    frame: float
    pace: float


class MotionMatcher:
    def __init__(self, random: Generator) -> None:
        self._library, self._random = load_library(), random
        self._uses = np.zeros(len(self._library.motion), np.float32)
        self._cues = np.zeros(len(CUE_SECONDS))
        self._seconds = self._hold_seconds = 0.0  # since the last choice, and until the next
        self._old = self._new = self._choose(np.zeros(_poses().shape[1]), turn=False)

    def __call__(self, gap_cm: Floats, activity: Floats, phrase_ends: Floats) -> Motion:
        """The motion of some steps. `activity` is from 0, for listening, to 1."""
        steps = zip(gap_cm.tolist(), activity.tolist(), phrase_ends.tolist())
        old, new, seconds = np.array([self._advance(*step) for step in steps]).T
        motion = self._library.motion
        return motion.at(old).blend(motion.at(new), smoothstep(seconds, 0, FADE_SECONDS))

    def _advance(self, gap_cm: float, activity: float, phrase_end: bool) -> tuple[float, float, float]:
        self._cues += (gap_cm - self._cues) / (CUE_SECONDS * STEPS_PER_SECOND)
        self._seconds += 1 / STEPS_PER_SECOND
        frame = int(self._new.frame)
        running_out = self._library.frames_left[frame] <= FADE_SECONDS * FPS * PACE[1] + 2
        if self._seconds >= FADE_SECONDS and (
            phrase_end or running_out or self._seconds >= self._hold_seconds
        ):
            self._old, self._new = self._new, self._choose(_poses()[frame], turn=phrase_end)
        frames = FPS / STEPS_PER_SECOND * (LISTENING_PACE + (1 - LISTENING_PACE) * activity)
        if self._seconds < FADE_SECONDS and self._old is not self._new:
            self._old.frame += self._old.pace * frames
        self._new.frame += self._new.pace * frames
        self._uses[frame] += self._new.pace * frames
        return self._old.frame, self._new.frame, self._seconds

    def _choose(self, pose: Floats, turn: bool) -> _Playhead:
        library = self._library
        self._uses *= np.float32(0.5 ** (self._seconds / REUSE_HALF_LIFE_SECONDS))
        cost = np.square(_poses() - pose).sum(1) + np.square((library.cues - self._cues) / CUE_CM).sum(1)
        cost += REUSE_COST * np.convolve(self._uses, np.full(2 * FPS, 0.5 / FPS))[2 * FPS - 1 :]
        cost += self._random.normal(0, CHANCE, len(cost)) - turn * _turns()
        frame = int(np.where(library.frames_left >= MIN_FRAMES_LEFT, cost, np.inf).argmin())
        self._seconds, self._hold_seconds = 0, self._random.uniform(*STRETCH_SECONDS)
        return _Playhead(frame, self._random.uniform(*PACE))


@cache
def _poses() -> Floats:
    """[frames, 7]: the head's pose and speed, in the units of the cost."""
    angles, x_cm = _angles(), load_library().motion.head.x_cm
    return np.column_stack(
        [angles / POSE_RAD, x_cm / POSE_CM, np.gradient(angles, axis=0) / SPEED_RAD_PER_FRAME]
    )


@cache
def _turns() -> Floats:
    coming = np.roll(_angles(), -round(TURN_SECONDS * FPS), 0) - _angles()
    return np.minimum(np.linalg.norm(coming, axis=1), MAX_TURN_RAD) / TURN_RAD


def _angles() -> Floats:
    head = load_library().motion.head
    return np.column_stack([head.pitch_rad, head.yaw_rad, head.roll_rad])
