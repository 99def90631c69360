"""The opening between the lips, described by the height of each lip's inner edge in every pixel column."""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP
from talkface.pipelines.media.image.raster import contour_heights


def inner_lip_heights(meshes: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Returns the heights [..., len(x)] of the upper and lower lips' inner edges, for meshes [..., n, 2]."""
    heights = contour_heights(meshes[..., [INNER_TOP, INNER_BOTTOM], :], x)
    return heights[..., 0, :], heights[..., 1, :]


class MouthOpening(NamedTuple):
    """The opening on each frame of a window. Each field is [frames, 1, columns], in the canvas's pixels."""

    top: Floats
    bottom: Floats
    beyond_corners: Floats  # This is the column's distance outside the corners, and negative between them.

    @classmethod
    def from_meshes(cls, meshes: Floats, x: Floats) -> "MouthOpening":
        """Measures `meshes` [frames, n, 2] at the columns `x`."""
        top, bottom = inner_lip_heights(meshes, x)
        left, right = (meshes[:, INNER_TOP[end], 0, None, None] for end in (0, -1))
        return cls(top[:, None], bottom[:, None], np.maximum(left - x, x - right))

    def rows(self, y: Floats, margin: float) -> slice:
        """Returns which of the rows at heights `y` [rows, 1] come within `margin` of it on any frame."""
        return slice(*np.searchsorted(y[:, 0], [self.top.min() - margin, self.bottom.max() + margin]))
