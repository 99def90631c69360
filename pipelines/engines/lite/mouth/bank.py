"""Mouth banks: sets of real mouths (exemplars) from which the nearest to a wanted shape are retrieved.

Each exemplar has a feature vector, scaled so that one unit of any feature is equally easy to see. Retrieval
is a k-nearest-neighbour search whose weights change continuously. Each dub builds a bank from its own
footage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Integers

NEIGHBOURS = 6  # This many exemplars are retrieved for each frame.

ExemplarT = TypeVar("ExemplarT")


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
