"""Warps the lower face of a canvas so that its mesh lands on a target mesh.

Lips part, so no single smooth warp fits. One thin-plate spline moves what lies above the line where the lips
meet, and another moves what lies below it. They agree beyond the mouth's corners, and between the corners the
seam falls inside the opening, which is painted over afterwards. A dub needs only one spline, because it
replaces the whole mouth.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.expressions import FULL_SMILE_CM, measure_smile
from talkface.pipelines.engines.lite.mouth.colours import teeth_probability
from talkface.pipelines.engines.lite.mouth.opening import MouthOpening, inner_lip_heights
from talkface.pipelines.engines.lite.mouth.thin_plate import ThinPlateGrid, border_fade
from talkface.pipelines.faces.landmarks import (
    ABOVE_MOUTH,
    BELOW_MOUTH,
    JAW,
    NOSE_AND_CHEEKBONES,
    OUTER_BOTTOM,
    UPPER_LIP,
)
from talkface.pipelines.media.image import raster
from talkface.pipelines.media.image.raster import LUMA, Box, resize_frames

MARGIN_CM = (1.2, 0, 1.2, 3.5)  # This much around the jaw moves with it: left, up, right and down.
GRID_SIZE = (40, 36)  # The splines are evaluated at this many columns and rows.
FADE_GRID_POINTS = 3  # Motion fades out over this many at the grid's border.
BATCH_VALUES = 1_200_000  # Sampling maps with more values than this would not stay in the processor's cache.
SEAM_WIDENING = 1.5  # The seam between the splines is this many pixels softer for each pixel beyond a corner.

# These govern how a mouth that is open in the portrait is painted over.
TEETH_MARGIN_CM = 0.05  # This much around the opening is painted too.
PARTED_CM = 0.15  # A gap of this size counts as fully open.
STRAY_TEETH_CM = 0.45  # The mesh may miss a sliver of teeth, which is sought this far below the opening.
LIP_LINE_DARKNESS = 0.5  # The line between closed lips loses this fraction of its light.
LIP_LINE_CM = 0.06  # Its shadow falls off over this distance on the upper lip.
LOWER_LIP_FALLOFF = 1.6  # On the lower lip it falls off this many times faster.

# These govern how the folds of a portrait's smile are smoothed away.
SMILE_FOLDS = [203, 206, 216, 212, 214, 207, 423, 426, 436, 432, 434, 427]  # These mesh points lie on them.
FOLD_REACH_CM = (1.1, 0.5)  # The smoothing fades in between these distances from the nearest of those.
FOLD_WIDTH_CM = 1.1  # Any shadow that is narrower than this is filled.
FOLD_SCALES_CM = (0.04, 0.25)  # Grain finer than the first is kept. The filling is blurred by the second.
MAX_FOLD_GAIN = 0.9  # No pixel gains more than this fraction of its light, so that a moustache stays.
FOLD_SHARE = 0.8  # This much of a fold goes, since a face at rest keeps a little.


class JawWarp:
    """Warps the part of a canvas inside `box`, which holds the jaw and `mouth_box`.

    `points` [478, 2] are the canvas's mesh, with the lips' edges where the picture has them.
    """

    def __init__(
        self, canvas: Canvas, points: Floats, mouth_box: Box, palette: Floats, shadow_gamma: Floats
    ) -> None:
        self._points = points
        jaw_box = Box.around(points[JAW + NOSE_AND_CHEEKBONES], np.multiply(MARGIN_CM, canvas.pixels_per_cm))
        self.box = Box.around(np.reshape([jaw_box, mouth_box], (4, 2)))
        self._x, self._y = self.box.axes()
        self._identity_map = Box(0, 0, *self.box.size).grid()
        grid = self.box.grid(GRID_SIZE)
        self._splines = ThinPlateGrid(grid, points[UPPER_LIP], canvas.pixels_per_cm)
        # Three points on each side of the box stay still, and so do three along its bottom.
        sides = grid[np.ix_([0, len(grid) // 2, -1], [0, -1])]
        self._anchors = np.vstack([*sides, grid[-1, 10:-9:10]])
        self._fade = border_fade(GRID_SIZE, 0, FADE_GRID_POINTS).astype(np.float32)
        self._source = self._without_teeth(
            self.box.of(canvas.image), canvas.pixels_per_cm, palette, shadow_gamma
        )
        self._unsmiling = self._without_folds(canvas) if measure_smile(canvas) else None

    def __call__(self, targets: Floats, unsmiling: Floats | None = None) -> Image:
        """Returns [frames, height, width, 4]: the box, warped to each mesh of `targets` [frames, 468, 2].

        `unsmiling` [frames] says how far to smooth away the folds of the portrait's smile, from 0 to 1.
        """
        upper, lower = self._displacement(targets, ABOVE_MOUTH), self._displacement(targets, BELOW_MOUTH)
        # Each column is repeated, to match a sampling map's row of alternating x and y.
        opening = MouthOpening.from_meshes(targets, self._x)
        top, bottom, beyond_corners = (np.repeat(values, 2, axis=2) for values in opening)
        seam_width = 1 + SEAM_WIDENING * np.maximum(beyond_corners, 0)
        seam_top = (top + bottom - seam_width) / 2
        warps = np.empty((len(targets), *self._source.shape), np.uint8)
        batch_frames = max(1, BATCH_VALUES // self._identity_map.size)
        for start in range(0, len(targets), batch_frames):
            batch = slice(start, start + batch_frames)
            # The map is identity + upper + below_seam * (lower - upper). It is built in place for speed.
            below_seam = self._y - seam_top[batch]
            below_seam /= seam_width[batch]
            maps = resize_frames(lower[batch] - upper[batch], self.box.size)
            maps *= below_seam.clip(0, 1, out=below_seam).reshape(maps.shape)
            maps += resize_frames(upper[batch], self.box.size)
            maps += self._identity_map
            for index, frame_map in enumerate(maps, start):
                source = self._source_with(0 if unsmiling is None else float(unsmiling[index]))
                cv2.remap(source, frame_map, None, cv2.INTER_LINEAR, warps[index], cv2.BORDER_REPLICATE)
        return warps

    def _source_with(self, unsmiling: float) -> Image:
        if self._unsmiling is None or not unsmiling:
            return self._source
        return cv2.addWeighted(self._source, 1 - unsmiling, self._unsmiling, unsmiling, 0)

    def _displacement(self, targets: Floats, controls: list[int]) -> Floats:
        """Returns the coarse backward warp that moves these points of the mesh to their targets."""
        offsets = self._splines.displacement(self._points[controls], targets[:, controls], self._anchors)
        return offsets * self._fade

    def _without_folds(self, canvas: Canvas) -> Image:
        """Returns the box with the shadows between the cheeks and the mouth filled in."""
        pixels_per_cm, corner = canvas.pixels_per_cm, (self.box.left, self.box.top)
        on_folds = np.zeros(self._source.shape[:2], np.uint8)
        for fold in np.split((self._points[SMILE_FOLDS] - corner).round().astype(np.int32), 2):
            cv2.fillPoly(on_folds, [fold], 1)
        share = smoothstep(raster.distance_inside(on_folds == 0) / pixels_per_cm, *FOLD_REACH_CM)
        share *= FOLD_SHARE * min(measure_smile(canvas) / FULL_SMILE_CM, 1)
        kernel = np.ones((2 * round(FOLD_WIDTH_CM * pixels_per_cm / 2) + 1,) * 2, np.uint8)
        fine = raster.blur(self._source, FOLD_SCALES_CM[0] * pixels_per_cm)
        filled = raster.blur(
            cv2.morphologyEx(fine, cv2.MORPH_CLOSE, kernel), FOLD_SCALES_CM[1] * pixels_per_cm
        )
        lift = cv2.subtract(filled, fine)
        share *= np.minimum(MAX_FOLD_GAIN * (fine[..., :3] @ LUMA) / (lift[..., :3] @ LUMA + 1), 1)
        smoothed = cv2.add(self._source, lift)
        smoothed[..., 3] = self._source[..., 3]
        return raster.alpha_blend(self._source, smoothed, share)

    def _without_teeth(
        self, image: Image, pixels_per_cm: float, palette: Floats, shadow_gamma: Floats
    ) -> Image:
        """Fills an open mouth with the colour of its lips, or a white line would show when they close."""
        top, bottom = inner_lip_heights(self._points, self._x)
        max_margin = TEETH_MARGIN_CM * pixels_per_cm
        margin = np.clip(bottom - top - max_margin, 0, max_margin + 1)
        parted = smoothstep(bottom - top, 0, PARTED_CM * pixels_per_cm)
        hole = raster.coverage_between(top - margin, bottom + margin, self._y) * parted
        hole = np.maximum(hole, self._stray_teeth(image, pixels_per_cm, palette))
        filled = raster.push_pull_fill(image.astype(np.float32), 1 - hole)
        # Closed lips meet in a dark line, which this picture lacks.
        into_lip = np.maximum(np.maximum(top - self._y, LOWER_LIP_FALLOFF * (self._y - bottom)), 0)
        shadow = parted * np.exp(-into_lip / (LIP_LINE_CM * pixels_per_cm + 0.5))
        filled[..., :3] *= (1 - LIP_LINE_DARKNESS * shadow[..., None]) ** shadow_gamma
        return filled.round().astype(np.uint8)

    def _stray_teeth(self, image: Image, pixels_per_cm: float, palette: Floats) -> Floats:
        """Returns a mask of the teeth that the mesh took for lip. Unlike gloss, they touch the opening."""
        top, bottom = inner_lip_heights(self._points, self._x)
        outer_bottom = raster.contour_heights(self._points[OUTER_BOTTOM], self._x)
        # The skin beyond a thin lip is pale too, so the search keeps to the lip's inner half.
        reach = np.minimum((outer_bottom - bottom) / 2, STRAY_TEETH_CM * pixels_per_cm)
        pale = teeth_probability(np.divide(image[..., :3], 255, dtype=np.float32), palette) > 0.5
        pale &= (self._y > top) & (self._y < bottom + reach)
        patches = cv2.connectedComponents(pale.astype(np.uint8))[1]
        stray = np.isin(patches, patches[pale & (self._y < bottom + reach / 3)]).astype(np.float32)
        return np.minimum(3 * raster.blur(stray, TEETH_MARGIN_CM * pixels_per_cm), 1)
