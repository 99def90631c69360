"""Keeps a person who is cut by the picture's edge from moving away from it.

The picture holds nothing beyond its edge, and a mirror image of hair or a collar shows at once. So where the
warp would fetch from outside, the person is stretched to reach the edge instead.
"""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.raster import blur

STRETCH_CM = 12  # The stretch dies away over this distance from the edge.
SPREAD_CM = 2.5  # It reaches about twice this far along the edge, beyond the part that cuts the person.
MIN_ALPHA = 128  # An edge cuts the person where their alpha is at least this.


class CutEdge(NamedTuple):
    """One edge of the picture, in the units of a grid of [rows, columns] cells."""

    axis: int  # This is 0 for the left and right edges, and 1 for the top and bottom.
    position: float  # This is its fractional column or row.
    inwards: int  # It is 1 if the picture lies towards higher columns or rows, and otherwise -1.
    cut: Floats  # [cells along the edge]: 1 near where it cuts the person, and 0 far from there.
    falloff: Floats  # [cells across the edge]: 1 on the edge, and 0 far from it.

    def pull_inside(self, sources: Floats) -> None:
        """Changes `sources` [frames, rows, columns, 2] in place, so that none on this edge lies beyond it."""
        lines = sources[..., 1] if self.axis else sources[..., 0].swapaxes(1, 2)
        before, fraction = int(self.position), self.position % 1
        on_edge = (1 - fraction) * lines[:, before] + fraction * lines[:, before + 1]
        overshoot = np.maximum(self.inwards * (self.position - on_edge), 0) * self.cut
        lines += self.inwards * overshoot[:, None] * self.falloff[:, None]


def find_cut_edges(alpha: Image, grid: Floats, pixels_per_cm: float) -> list[CutEdge]:
    """Returns the edges that cut a person's `alpha`, for an even `grid` [rows, columns, 2] of its pixels."""
    edges, coordinates = [], (grid[0, :, 0], grid[:, 0, 1])
    step = float(coordinates[0][1] - coordinates[0][0])
    for axis, lines in enumerate((alpha.T, alpha)):
        across, along = coordinates[axis], coordinates[1 - axis]
        reach = min(STRETCH_CM * pixels_per_cm, len(lines) - 1)
        for index, inwards in ((0, 1), (len(lines) - 1, -1)):
            cut = lines[index, along.astype(int).clip(0, lines.shape[1] - 1)] >= MIN_ALPHA
            if cut.any() and across[0] <= index < across[-1]:
                spread = SPREAD_CM * pixels_per_cm / step
                widened = cv2.dilate(
                    cut[:, None].astype(np.float32), np.ones((2 * round(1.5 * spread) + 1, 1))
                )
                falloff = np.square(np.maximum(1 - inwards * (across - index) / reach, 0))
                position = float(index - across[0]) / step
                edges.append(CutEdge(axis, position, inwards, blur(widened, spread / 2)[:, 0], falloff))
    return edges
