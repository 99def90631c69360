"""Searches and samples feature vectors, in which one unit of any feature is equally easy to see."""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Integers

NEIGHBOURS = 4  # This many are retrieved for each query.


def nearest_neighbours(differences: AnyFloats) -> tuple[Integers, Floats]:
    """Takes each point's difference from a query [n, k], and returns the nearest, with weights that sum to 1.

    A point's weight falls to zero as the first one left out comes as near, so the weights never jump.
    """
    distances = np.linalg.norm(differences, axis=1)
    # A tiny set leaves no point out, so a distant one is added to weigh the last against.
    distances = np.append(distances, distances.max() + 1)
    order = np.argsort(distances, kind="stable")[: NEIGHBOURS + 1]
    weights = np.square(distances[order[-1]] - distances[order[:-1]]) + 1e-9
    return order[:-1], (weights / weights.sum()).astype(np.float32)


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
