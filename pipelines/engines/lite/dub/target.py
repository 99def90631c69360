"""Describes the mouth that one frame is to get, for the modules that draw its skin and its lips."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from talkface.pipelines.arrays import AnyFloats, Floats, ScalarT
from talkface.pipelines.engines.lite.dub.exemplar import Exemplar


class Target(NamedTuple):
    filmed: Floats  # [len(LOWER_FACE_POINTS), 2]: where the lower face is, in the frame's pixels.
    points: Floats  # This is where the same points are to be.
    pixels_per_cm: float
    exemplars: list[Exemplar]  # The heaviest comes first.
    weights: Floats  # These sum to 1.
    stretch_cm: AnyFloats  # [exemplars, points]: how far each exemplar's points must move across the face.
    opacity: float  # At 0, the old mouth is kept.

    def distance_cm(self, outline: list[int] | slice, grid: Floats) -> Floats:
        """Returns how far each point of `grid` lies outside the hull of these target points."""
        return distance_outside(self.points[outline], grid) / self.pixels_per_cm


def remap(image: NDArray[ScalarT], places: Floats, interpolation: int = cv2.INTER_LINEAR) -> NDArray[ScalarT]:
    """Samples `image` at `places` [height, width, 2]. Beyond its edges, the nearest pixel is taken."""
    return cv2.remap(image, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def distance_outside(points: Floats, grid: Floats) -> Floats:
    """Returns how far each point of `grid` [rows, columns, 2] lies outside the convex hull of `points`.

    The distance is negative inside. Unlike a drawn mask, it changes smoothly as the points move.
    """
    corners = cv2.convexHull(points)[:, 0]
    x, y = (np.concatenate([corners[1:], corners[:1]]) - corners).T
    normals = (np.array([y, -x]) / (np.hypot(x, y) + 1e-6)).T
    distances = normals @ grid.reshape(-1, 2).T - (normals * corners).sum(1, keepdims=True)
    return distances.max(0).reshape(grid.shape[:2])
