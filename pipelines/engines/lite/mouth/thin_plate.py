"""Thin-plate splines, which are the smoothest functions that take given values at given control points.

Portraits and dubs both move the jaw with them. A spline is evaluated only on a coarse grid, and the caller
enlarges the result, because a smooth field loses nothing that way and the cost grows with the grid.
"""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep

REGULARIZATION = 0.03  # Without it, control points that nearly coincide would fold the picture.


class ThinPlateGrid:
    """Fits splines and evaluates them on one grid of points [rows, columns, 2]. All points are in pixels.

    The fit is done in centimetres from `centre`, which is any point near the face. That keeps float32
    accurate, and gives the regularization the same effect at any picture size.
    """

    def __init__(self, grid: Floats, centre: AnyFloats, pixels_per_cm: float) -> None:
        self._centre, self._pixels_per_cm = centre, np.float32(pixels_per_cm)
        self._grid_cm = self._to_cm(grid)

    def interpolate(self, points: AnyFloats, values: AnyFloats) -> Floats:
        """Returns [frames, rows, columns, k], given `values` [frames, n, k] at `points` [frames, n, 2]."""
        points = self._to_cm(points)
        frames, count, _ = points.shape
        # The rows after those of the points leave any affine part of the field to the affine terms.
        system = np.zeros((frames, count + 3, count + 3))
        system[:, :count] = np.concatenate(_basis(points, points), 2)
        system[:, count:, :count] = system[:, :count, count:].mT
        system[:, range(count), range(count)] += REGULARIZATION
        padded = np.concatenate([values, np.zeros((frames, 3, values.shape[2]))], 1)
        weights = np.linalg.solve(system, padded).astype(np.float32)
        radial, affine = _basis(self._grid_cm.reshape(-1, 2), points)
        fields = radial @ weights[:, :count] + affine @ weights[:, count:]
        return fields.reshape(frames, *self._grid_cm.shape[:2], -1)

    def displacement(self, sources: AnyFloats, targets: AnyFloats, anchors: AnyFloats) -> Floats:
        """Returns [frames, rows, columns, 2]: the offset from each grid point to where its colour comes from.

        This backward warp moves `sources` [n, 2] to `targets` [frames, n, 2], and holds `anchors` [m, 2]
        still.
        """
        anchors = np.broadcast_to(anchors, (len(targets), *anchors.shape))
        return self.interpolate(np.hstack([targets, anchors]), np.hstack([sources - targets, 0 * anchors]))

    def _to_cm(self, points: AnyFloats) -> Floats:
        return (points - self._centre).astype(np.float32) / self._pixels_per_cm


def border_fade(size: tuple[int, int], start: float, stop: float) -> AnyFloats:
    """Returns weights [rows, columns, 1] that rise from 0 to 1 between two distances from the border."""
    across, down = (smoothstep(np.minimum(np.arange(n), np.arange(n)[::-1]), start, stop) for n in size)
    return (down[:, None] * across)[..., None]


def _basis(points: AnyFloats, controls: AnyFloats) -> tuple[Floats, Floats]:
    """Returns each point's radial terms r² log r² for the control points, and its terms (x, y, 1)."""
    affine = np.concatenate([points, np.ones_like(points[..., :1])], -1)
    # Written as -2 a·b + |b|² + |a|², all the squared distances are one matrix product.
    norms = np.square(controls).sum(2, keepdims=True)
    expanded = np.concatenate([-2 * controls, norms, np.ones_like(norms)], 2).mT
    radial = np.concatenate([affine, np.square(points).sum(-1, keepdims=True)], -1) @ expanded
    np.maximum(radial, 1e-8, out=radial)
    radial *= np.log(radial)
    return radial, affine
