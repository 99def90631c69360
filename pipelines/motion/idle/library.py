"""Loads the library of real speakers' motion, which is many clips joined end to end.

training/idle_motion/build.py makes the file.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

PATH = BUNDLED_MODELS / "lite/idle_motion.npz"
FPS = 25
# The lips' gap, averaged over each of these times, tells how someone is talking.
GAP_AVERAGE_SECONDS = np.array([0.12, 0.6])


@dataclass(frozen=True, eq=False)
class MotionLibrary:
    motion: Motion  # It has no lips or blinks. Its second half is the mirror image of its first.
    gap_averages_cm: Floats  # [frames, 2]: the lips' gap, averaged over `GAP_AVERAGE_SECONDS`.
    frames_left: Floats  # [frames]: how many more frames the same clip has.
    blink: Floats  # This is a typical blink, from its start.
    blink_gaps_seconds: Floats  # These are real intervals between blinks.


@cache
def load_library() -> MotionLibrary:
    with np.load(PATH) as file:
        named = {name: values.astype(np.float32) for name, values in file.items()}
    # The file leaves out the arrays in which nothing moves.
    motion = Motion.from_arrays(Motion.at_rest(len(named["cues"])).arrays() | named)
    gap_averages_cm, frames_left = (np.concatenate([named[name]] * 2) for name in ("cues", "frames_left"))
    return MotionLibrary(
        motion.then(_mirrored(motion)),
        gap_averages_cm,
        frames_left,
        named["blink"],
        named["blink_gaps_seconds"],
    )


def _mirrored(motion: Motion) -> Motion:
    head, eyes, expression = motion.head, motion.eyes, motion.expression
    return replace(
        motion,
        head=replace(head, yaw_rad=-head.yaw_rad, roll_rad=-head.roll_rad, x_cm=-head.x_cm),
        eyes=replace(eyes, gaze_x_cm=-eyes.gaze_x_cm),
        expression=replace(expression, brows_cm=expression.brows_cm[:, ::-1]),
    )
