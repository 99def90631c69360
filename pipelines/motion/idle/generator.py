"""What a speaker does besides moving their lips: real motion, and nods, blinks and breaths on cue.

Nothing here looks ahead, so a stream gets the motion that a file does.
"""

from dataclasses import replace

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.motion.head import limit_pose
from talkface.pipelines.motion.idle import library
from talkface.pipelines.motion.idle.matching import MotionMatcher
from talkface.pipelines.motion.idle.prosody import ProsodyTracker
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND, LipPrediction
from talkface.pipelines.motion.motion import Motion

# Each is the seconds after its cause, and its size then.
NOD_RAD = ([0, 0.05, 0.12, 0.19, 0.28, 0.45, 0.7], [0, 0.005, 0.019, 0.024, 0.018, 0.005, 0])
BROW_RAISE_CM = ([0, 0.04, 0.13, 0.35, 0.6, 0.85], [0, 0.03, 0.14, 0.13, 0.04, 0])
BREATH_CM = ([0, 0.15, 0.45, 0.7, 3], [0, 0.03, 0.13, 0.14, 0])
BROW_STRESS = 0.95  # the brows rise on stresses above this
GAZE_CM_PER_NOD_RAD = -0.6  # the eyes stay on the viewer
CHEEKS_PER_WIDTH = 0.12
ACTIVITY_SECONDS = 0.8  # from listening to speaking, and back
LISTENING_SIZE = 0.55  # of a speaker's motion
START_SECONDS = 0.7  # the video leaves the portrait's pose over this time


class ImpulseResponse:
    """What a stream of impulses gives, if each starts the same curve."""

    def __init__(self, seconds: Floats | list[float], values: Floats | list[float]) -> None:
        self._curve = np.interp(
            np.arange(seconds[-1] * STEPS_PER_SECOND + 1) / STEPS_PER_SECOND, seconds, values
        )
        self._history = np.zeros(len(self._curve) - 1)

    def __call__(self, impulses: Floats) -> Floats:
        known = np.concatenate([self._history, impulses])
        self._history = known[len(impulses) :]
        return np.convolve(known, self._curve, "valid").astype(np.float32)


class IdleMotionGenerator:
    def __init__(self, seed: int, liveliness: float) -> None:
        self._liveliness, self._steps = liveliness, 0
        for_matching, for_phrasing = np.random.default_rng(seed).spawn(2)
        self._matcher, self._phrasing = MotionMatcher(for_matching), ProsodyTracker(for_phrasing)
        self._nod, self._brow, self._breath = (
            ImpulseResponse(*NOD_RAD),
            ImpulseResponse(*BROW_RAISE_CM),
            ImpulseResponse(*BREATH_CM),
        )
        blink = library.load_library().blink
        self._blink = ImpulseResponse(np.arange(len(blink)) / library.FPS, blink)
        peak = 2 / (ACTIVITY_SECONDS * STEPS_PER_SECOND)  # so that the curve's sum is 1
        self._activity = ImpulseResponse([0, ACTIVITY_SECONDS / 2, ACTIVITY_SECONDS], [0, peak, 0])

    def __call__(self, heard: LipPrediction) -> Motion:
        """The whole motion of these steps, of which there is at least one."""
        seconds = (self._steps + np.arange(len(heard))) / STEPS_PER_SECOND
        self._steps += len(heard)
        beats, activity = self._phrasing(heard.emphasis), self._activity(heard.talking)
        real = self._matcher(heard.lips.gap_cm, activity, beats.phrase_end)
        real = real.scaled(LISTENING_SIZE + (1 - LISTENING_SIZE) * activity)

        nod, raised = self._nod(beats.stress), self._brow(beats.stress * (beats.stress > BROW_STRESS))
        motion = replace(
            real,
            head=replace(real.head, pitch_rad=real.head.pitch_rad + nod),
            eyes=replace(real.eyes, gaze_y_cm=real.eyes.gaze_y_cm + GAZE_CM_PER_NOD_RAD * nod),
            expression=replace(real.expression, brows_cm=real.expression.brows_cm + raised[:, None]),
            shoulders_cm=self._breath(beats.breath),
        ).scaled(self._liveliness * smoothstep(seconds, 0, START_SECONDS))

        shut = self._blink(beats.blink) * (self._liveliness > 0)  # half a blink is no calmer, only wrong
        cheeks_cm = motion.expression.cheeks_cm + CHEEKS_PER_WIDTH * heard.lips.width_cm * min(
            self._liveliness, 1
        )
        return replace(
            motion,
            lips=heard.lips,
            head=limit_pose(motion.head),
            eyes=replace(motion.eyes, blink=shut + (1 - shut) * motion.eyes.blink),
            expression=replace(motion.expression, cheeks_cm=cheeks_cm),
        )
