"""Mouth banks: sets of real mouths (exemplars) from which the nearest to a wanted shape are retrieved.

Each exemplar has a feature vector, scaled so that one unit of any feature is equally easy to see. Retrieval
is a k-nearest-neighbour search whose weights change continuously. Portraits use the bundled bank, which
training/mouth_bank makes, and each dub builds a bank from its own footage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, Integers
from talkface.pipelines.motion.motion import Series
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

# These describe the bundled bank's pictures.
PATH = BUNDLED_MODELS / "lite/mouth_bank.npz"
PIXELS_PER_CM = 20
SIZE = (128, 72)  # Width and height, in pixels.
ORIGIN = (63.5, 20)  # This pixel lies between the biting edges of the upper incisors.
VISIBLE_DIFFERENCES_CM = (0.25, 0.2, 0.2, 0.5)  # These are equally easy to see in the fields of MouthShapes.

NEIGHBOURS = 6  # This many exemplars are retrieved for each frame.

ExemplarT = TypeVar("ExemplarT")


@dataclass(frozen=True, eq=False)
class MouthShapes(Series):
    """The shapes of mouths. Heights are measured in the middle, downwards from the upper teeth's edge."""

    upper_lip_cm: Floats
    lower_lip_cm: Floats
    teeth_gap_cm: Floats  # This is the height of the part of the opening that is not teeth.
    width_cm: Floats  # This is relative to the closed mouth's width.

    def features(self) -> Floats:
        """Returns the feature vectors [n, 4]."""
        return np.column_stack([cm / unit for cm, unit in zip(vars(self).values(), VISIBLE_DIFFERENCES_CM)])


@dataclass(frozen=True, eq=False)
class MouthBank(Generic[ExemplarT]):
    features: AnyFloats  # [exemplars, features].
    exemplars: Sequence[ExemplarT]

    def nearest(self, queries: AnyFloats) -> tuple[Integers, Floats]:
        """Returns the indices and weights [n, NEIGHBOURS] of the exemplars to blend for each of n queries.

        An exemplar's weight falls to zero as the first one left out comes as near, so the blend never jumps.
        """
        distances = np.linalg.norm(queries[:, None] - self.features, axis=2)
        # A tiny bank leaves no exemplar out, so a distant one is added to weigh the last against.
        distances = np.pad(distances, ((0, 0), (0, 1)), constant_values=distances.max() + 1)
        order = np.argsort(distances, axis=1, kind="stable")[:, : NEIGHBOURS + 1]
        distances = np.take_along_axis(distances, order, 1)
        weights = np.square(distances[:, -1:] - distances[:, :-1]) + 1e-9
        return order[:, :-1], (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def farthest_point_sample(points: AnyFloats, count: int) -> Integers:
    """Returns the indices of up to `count` of `points` [n, k], such that no point is far from one of them.

    It starts nearest the median, and repeatedly adds the point that is farthest from those selected.
    """
    selected = [int(np.linalg.norm(points - np.median(points, 0), axis=1).argmin())]
    distances = np.full(len(points), np.inf)
    while len(selected) < min(count, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[selected[-1]], axis=1))
        distances[selected[-1]] = -1
        selected.append(int(distances.argmax()))
    return np.array(selected)


@cache
def bundled_bank() -> tuple[MouthBank[Image], MouthShapes]:
    """Returns the bundled bank and its exemplars' shapes.

    Its pictures show only the inside of the mouth. They have no colour of their own: their two channels are
    the amounts of enamel and of flesh, which `interior` colours to suit each portrait.
    """
    with np.load(PATH) as file:
        shapes = MouthShapes.from_arrays(file)
        return MouthBank(shapes.features(), file["pictures"]), shapes
