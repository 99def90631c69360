"""A bank of real mouths, and the choice of those that are nearest a wanted shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.motion.motion import Series
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

PATH = BUNDLED_MODELS / "lite/mouth_bank.npz"
# The shipped pictures' scale and size, and the place in them of the point between the upper incisors' edges.
PIXELS_PER_CM, SIZE, ORIGIN = 20, (128, 72), (63.5, 20)
BLENDED = 6  # mouths on each frame

Picture = TypeVar("Picture")


@dataclass(frozen=True, eq=False)
class MouthShapes(Series):
    """In the middle of the mouth, and downwards from the upper teeth's edge."""

    upper_lip_cm: Floats
    lower_lip_cm: Floats
    teeth_gap_cm: Floats  # the height of what is open and is not teeth
    width_cm: Floats  # against the shut mouth's

    def as_points(self) -> Floats:
        """[n, 4], in units that make each equally easy to see."""
        return np.column_stack(
            [self.upper_lip_cm / 0.25, self.lower_lip_cm / 0.2, self.teeth_gap_cm / 0.2, self.width_cm / 0.5]
        )


@dataclass(frozen=True, eq=False)
class Bank(Generic[Picture]):
    """The shipped mouths, or those of some footage."""

    points: Floats  # [n, k]: where each mouth lies, in units that make each difference equally easy to see
    pictures: Sequence[Picture]

    def nearest(self, wanted: Floats, count: int = BLENDED) -> tuple[Floats, Floats]:
        """Which mouths to blend on each frame, and their weights, both [frames, count].

        A mouth's weight falls to nothing as the next one comes as near, so the blend never jumps.
        """
        distances = np.linalg.norm(wanted[:, None] - self.points, axis=2)
        # A tiny bank needs a farthest mouth, to weigh its last one against.
        distances = np.pad(distances, ((0, 0), (0, 1)), constant_values=distances.max() + 1)
        order = np.argsort(distances, axis=1, kind="stable")[:, : count + 1]
        near = np.take_along_axis(distances, order, 1)
        weights = np.square(near[:, -1:] - near[:, :-1]) + 1e-9
        return order[:, :-1], (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def farthest_point_sample(points: Floats, count: int) -> Floats:
    """Which of `points` [n, k] to keep, so that none is far from one that is kept."""
    chosen = [int(np.linalg.norm(points - np.median(points, 0), axis=1).argmin())]
    distances = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        distances[chosen[-1]] = -1
        chosen.append(int(distances.argmax()))
    return np.array(chosen)


@cache
def bundled_bank() -> tuple[Bank[Image], MouthShapes]:
    """The insides of mouths alone. Their two channels are the light from enamel, and from flesh."""
    with np.load(PATH) as file:
        shapes = MouthShapes.from_arrays(file)
        return Bank(shapes.as_points(), file["pictures"]), shapes
