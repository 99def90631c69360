"""Plays segments of real motion, each selected to follow on from the last and to suit the speech.

This is motion matching, as games use it for characters.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep
from talkface.pipelines.motion.idle.library import FPS, GAP_AVERAGE_SECONDS, load_library
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from talkface.pipelines.motion.motion import Motion


@dataclass(frozen=True)
class Playback:
    """How segments of the library are played."""

    fade_seconds: float = 0.5  # One segment crossfades into the next over this time.
    segment_seconds: tuple[float, float] = (1.0, 3.0)  # A segment's length is drawn from this range.
    speeds: tuple[float, float] = (0.9, 1.15)  # Its speed is drawn from this one.
    listening_speed: float = 0.6  # In a pause, the speed is multiplied by this.
    min_frames_left: float = 1.6 * FPS  # No segment starts nearer than this to the end of its clip.


@dataclass(frozen=True)
class MatchCosts:
    """The cost of starting a segment at a frame. Each of the first four is the difference that costs 1."""

    angle_rad: float = 0.035
    position_cm: float = 0.5
    velocity_rad_per_frame: float = 0.006
    lip_gap_cm: float = 0.2
    reuse: float = 8  # This is added for each time that the next two seconds have been played.
    reuse_half_life_seconds: float = 600
    # At the end of a phrase, a segment in which the head soon turns is preferred.
    turn_seconds: float = 0.7  # The turn is measured over this time.
    turn_rad: float = 0.025  # Each turn of this size takes 1 off the cost.
    max_turn_rad: float = 0.12
    noise: float = 1.0  # This is the standard deviation of the random part of the cost.


PLAYBACK = Playback()
COSTS = MatchCosts()
# A segment must be replaced while its clip still has enough frames for the crossfade.
FADE_OUT_FRAMES = PLAYBACK.fade_seconds * FPS * max(PLAYBACK.speeds) + 2


@dataclass
class _Playhead:
    frame: float
    speed: float


class MotionMatcher:
    def __init__(self, random: Generator) -> None:
        self._library, self._random = load_library(), random
        self._play_counts = np.zeros(len(self._library.motion), np.float32)
        self._gap_averages_cm = np.zeros(len(GAP_AVERAGE_SECONDS))
        self._elapsed_seconds = self._segment_seconds = 0.0
        self._old = self._new = self._start_segment(np.zeros(_pose_features().shape[1]), prefer_turn=False)

    def __call__(self, gap_cm: Floats, activity: Floats, phrase_ends: Floats) -> Motion:
        """Returns the motion of the next steps. `activity` is from 0, for listening, to 1, for speaking."""
        steps = zip(gap_cm.tolist(), activity.tolist(), phrase_ends.tolist())
        old, new, seconds = np.array([self._advance(*step) for step in steps]).T
        motion = self._library.motion
        return motion.at(old).blend(motion.at(new), smoothstep(seconds, 0, PLAYBACK.fade_seconds))

    def _advance(self, gap_cm: float, activity: float, phrase_end: bool) -> tuple[float, float, float]:
        """Moves on by a step. Returns the old and the new segment's frames, and the new one's age."""
        self._gap_averages_cm += (gap_cm - self._gap_averages_cm) / (GAP_AVERAGE_SECONDS * STEPS_PER_SECOND)
        self._elapsed_seconds += 1 / STEPS_PER_SECOND
        frame = int(self._new.frame)
        is_running_out = self._library.frames_left[frame] <= FADE_OUT_FRAMES
        should_end = phrase_end or is_running_out or self._elapsed_seconds >= self._segment_seconds
        if should_end and self._elapsed_seconds >= PLAYBACK.fade_seconds:
            self._old, self._new = self._new, self._start_segment(_pose_features()[frame], phrase_end)
        speed = PLAYBACK.listening_speed + (1 - PLAYBACK.listening_speed) * activity
        frames = FPS / STEPS_PER_SECOND * speed
        if self._elapsed_seconds < PLAYBACK.fade_seconds and self._old is not self._new:
            self._old.frame += self._old.speed * frames
        self._new.frame += self._new.speed * frames
        self._play_counts[frame] += self._new.speed * frames
        return self._old.frame, self._new.frame, self._elapsed_seconds

    def _start_segment(self, pose: AnyFloats, prefer_turn: bool) -> _Playhead:
        """Selects the frame that is cheapest to go on from, for a head with these pose features."""
        self._play_counts *= np.float32(0.5 ** (self._elapsed_seconds / COSTS.reuse_half_life_seconds))
        gap_errors = (self._library.gap_averages_cm - self._gap_averages_cm) / COSTS.lip_gap_cm
        cost = np.square(_pose_features() - pose).sum(1) + np.square(gap_errors).sum(1)
        window = 2 * FPS
        cost += COSTS.reuse * np.convolve(self._play_counts, np.full(window, 1 / window))[window - 1 :]
        cost += self._random.normal(0, COSTS.noise, len(cost)) - prefer_turn * _turn_bonuses()
        frame = int(np.where(self._library.frames_left >= PLAYBACK.min_frames_left, cost, np.inf).argmin())
        self._elapsed_seconds, self._segment_seconds = 0, self._random.uniform(*PLAYBACK.segment_seconds)
        return _Playhead(frame, self._random.uniform(*PLAYBACK.speeds))


@cache
def _pose_features() -> AnyFloats:
    """Returns [frames, 7]: the head's angles, sideways position and velocity, in the units of the cost."""
    angles, x_cm = _angles(), load_library().motion.head.x_cm
    velocity = np.gradient(angles, axis=0) / COSTS.velocity_rad_per_frame
    return np.column_stack([angles / COSTS.angle_rad, x_cm / COSTS.position_cm, velocity])


@cache
def _turn_bonuses() -> Floats:
    """Returns [frames]: what the head's upcoming turn takes off the cost at the end of a phrase."""
    turns = np.roll(_angles(), -round(COSTS.turn_seconds * FPS), 0) - _angles()
    return np.minimum(np.linalg.norm(turns, axis=1), COSTS.max_turn_rad) / COSTS.turn_rad


def _angles() -> Floats:
    head = load_library().motion.head
    return np.column_stack([head.pitch_rad, head.yaw_rad, head.roll_rad])
