"""Generates what a speaker does besides moving their lips.

It plays real motion, and adds nods, blinks and breaths that follow the speech.
Nothing here looks ahead, so a stream gets the motion that a file does.
"""

from dataclasses import dataclass, replace

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats, smoothstep
from talkface.pipelines.motion.head import limit_pose
from talkface.pipelines.motion.idle import library
from talkface.pipelines.motion.idle.matching import MotionMatcher
from talkface.pipelines.motion.idle.prosody import ProsodyTracker
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND, LipPrediction
from talkface.pipelines.motion.motion import Motion

# Each curve is a list of the seconds since its event, and a list of its values at those times.
NOD_RAD = ([0, 0.05, 0.12, 0.19, 0.28, 0.45, 0.7], [0, 0.005, 0.019, 0.024, 0.018, 0.005, 0])
BROW_RAISE_CM = ([0, 0.04, 0.13, 0.35, 0.6, 0.85], [0, 0.03, 0.14, 0.13, 0.04, 0])
BREATH_CM = ([0, 0.15, 0.45, 0.7, 3], [0, 0.03, 0.13, 0.14, 0])


@dataclass(frozen=True)
class IdleOptions:
    """How the idle motion responds to speech."""

    min_brow_stress: float = 0.95  # The brows rise on stresses above this.
    gaze_cm_per_nod_rad: float = -0.6  # This keeps the eyes on the viewer.
    cheeks_per_lip_width: float = 0.12  # The cheeks rise as the lips spread.
    activity_seconds: float = 0.8  # The change from listening to speaking, or back, takes this long.
    listening_gain: float = 0.55  # A listener moves this much, as a share of a speaker's motion.
    fade_in_seconds: float = 0.7  # The video leaves the portrait's pose over this time.


OPTIONS = IdleOptions()


class ImpulseResponse:
    """A streaming convolution, in which each impulse starts a copy of one curve."""

    def __init__(self, seconds: Doubles | list[float], values: Floats | list[float]) -> None:
        step_times = np.arange(seconds[-1] * STEPS_PER_SECOND + 1) / STEPS_PER_SECOND
        self._curve = np.interp(step_times, seconds, values)
        self._history: Doubles = np.zeros(len(self._curve) - 1)

    def __call__(self, impulses: Floats) -> Floats:
        signal = np.concatenate([self._history, impulses])
        self._history = signal[len(impulses) :]
        return np.convolve(signal, self._curve, "valid").astype(np.float32)


class IdleMotionGenerator:
    def __init__(self, seed: int, liveliness: float) -> None:
        self._liveliness, self._steps_done = liveliness, 0
        matching_random, prosody_random = np.random.default_rng(seed).spawn(2)
        self._matcher, self._prosody = MotionMatcher(matching_random), ProsodyTracker(prosody_random)
        self._nod = ImpulseResponse(*NOD_RAD)
        self._brow_raise = ImpulseResponse(*BROW_RAISE_CM)
        self._breath = ImpulseResponse(*BREATH_CM)
        blink = library.load_library().blink
        self._blink = ImpulseResponse(np.arange(len(blink)) / library.FPS, blink)
        # Activity is a moving average of talking, over a triangle whose sum is 1.
        width = OPTIONS.activity_seconds
        self._activity = ImpulseResponse([0, width / 2, width], [0, 2 / (width * STEPS_PER_SECOND), 0])

    def __call__(self, prediction: LipPrediction) -> Motion:
        """Returns the whole motion of the next steps, with their lips. There must be at least one step."""
        seconds = (self._steps_done + np.arange(len(prediction))) / STEPS_PER_SECOND
        self._steps_done += len(prediction)
        events, activity = self._prosody(prediction.emphasis), self._activity(prediction.talking)
        base = self._matcher(prediction.lips.gap_cm, activity, events.phrase_end)
        base = base.scaled(OPTIONS.listening_gain + (1 - OPTIONS.listening_gain) * activity)

        nod = self._nod(events.stress)
        brow_raise = self._brow_raise(events.stress * (events.stress > OPTIONS.min_brow_stress))
        motion = replace(
            base,
            head=replace(base.head, pitch_rad=base.head.pitch_rad + nod),
            eyes=replace(base.eyes, gaze_y_cm=base.eyes.gaze_y_cm + OPTIONS.gaze_cm_per_nod_rad * nod),
            expression=replace(base.expression, brows_cm=base.expression.brows_cm + brow_raise[:, None]),
            shoulders_cm=self._breath(events.breath),
        ).scaled(self._liveliness * smoothstep(seconds, 0, OPTIONS.fade_in_seconds))

        # Blinks are not scaled, because half a blink looks wrong and no calmer.
        blink = self._blink(events.blink) * (self._liveliness > 0)
        cheek_raise = OPTIONS.cheeks_per_lip_width * prediction.lips.width_cm * min(self._liveliness, 1)
        return replace(
            motion,
            lips=prediction.lips,
            head=limit_pose(motion.head),
            eyes=replace(motion.eyes, blink=blink + (1 - blink) * motion.eyes.blink),
            expression=replace(motion.expression, cheeks_cm=motion.expression.cheeks_cm + cheek_raise),
        )
