"""The space between the lips, on each frame of a window."""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP
from talkface.pipelines.media.image.raster import contour_heights


class Opening(NamedTuple):
    """Each is [frames, 1, columns], in the canvas's pixels."""

    top: Floats
    bottom: Floats
    beyond: Floats  # how far the column is outside the mouth's corners; negative between them

    @classmethod
    def of(cls, meshes: Floats, x: Floats) -> "Opening":
        """Of `meshes` [frames, n, 2], at the columns `x`."""
        top, bottom = (contour_heights(meshes[:, lip], x)[:, None] for lip in (INNER_TOP, INNER_BOTTOM))
        left, right = (meshes[:, INNER_TOP[end], 0, None, None] for end in (0, -1))
        return cls(top, bottom, np.maximum(left - x, x - right))

    def rows(self, y: Floats, margin: float) -> slice:
        """Those of the rows at `y` that come within `margin` of it on any frame."""
        return slice(*np.searchsorted(y[:, 0], [self.top.min() - margin, self.bottom.max() + margin]))
