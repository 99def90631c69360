"""Real speakers' motion, laid end to end. training/idle_motion/build.py makes the file."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

PATH = BUNDLED_MODELS / "lite/idle_motion.npz"
FPS = 25
CUE_SECONDS = np.array([0.12, 0.6])  # the lips' gap, averaged over these times, tells how someone is talking


@dataclass(frozen=True, eq=False)
class Library:
    motion: Motion  # without lips or blinks; the second half is the first in a mirror
    cues: Floats  # [frames, 2]: see CUE_SECONDS
    frames_left: Floats  # [frames], in the same clip
    blink: Floats  # the mean blink, from its start
    blink_gaps_seconds: Floats  # between real blinks


@cache
def load_library() -> Library:
    with np.load(PATH) as file:
        named = {name: values.astype(np.float32) for name, values in file.items()}
    motion = Motion.from_arrays(named)
    cues, frames_left = (np.concatenate([named[name]] * 2) for name in ("cues", "frames_left"))
    return Library(
        motion.then(_mirrored(motion)), cues, frames_left, named["blink"], named["blink_gaps_seconds"]
    )


def _mirrored(motion: Motion) -> Motion:
    head, eyes, expression = motion.head, motion.eyes, motion.expression
    return replace(
        motion,
        head=replace(head, yaw_rad=-head.yaw_rad, roll_rad=-head.roll_rad, x_cm=-head.x_cm),
        eyes=replace(eyes, gaze_x_cm=-eyes.gaze_x_cm),
        expression=replace(expression, brows_cm=expression.brows_cm[:, ::-1]),
    )
