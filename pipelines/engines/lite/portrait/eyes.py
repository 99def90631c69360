"""Lids and gaze. Only the eye and its lid are redrawn, so that glasses keep their shape."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.faces.landmarks import IRISES, LOWER_LIDS, UPPER_LIDS
from talkface.pipelines.media.image.raster import (
    LUMA,
    Box,
    alpha_blend,
    blur,
    contour_heights,
    coverage_between,
    push_pull_fill,
    sample,
)
from talkface.pipelines.motion.motion import Eyes

MARGIN_CM = (0.6, 1.0, 0.6, 0.6)  # left, up, right, down
LASH_CM = 0.17  # the band above the eye that comes down as it is
FOLD_CM = 0.55  # the skin up to here unfolds; nothing higher is touched
CORNER_CM = (-0.45, 0.25)  # inside each corner, where the lid starts to follow and where it does so fully
IRIS_RADIUS_CM, MAX_GAZE_CM = 0.55, 0.3
BALL_EDGE_CM = (-0.06, 0.14)  # inside the lids, where the eyeball starts to move and where it does so fully
SHUT_BELOW_CM = 0.02  # past the lower lid, so that no white is left
MAX_WIDENING = -0.12  # of a blink; more would stretch the iris
LID_PER_GAZE = 0.7  # the lid follows the iris up and down
# By how far the lid is shut: the share of it that is skin from around the eye, as its own would smear.
SPREAD_SKIN = ([0.1, 0.45, 1], [0, 0.55, 0.8])
GRAIN, GRAIN_CM = 0.7, 0.12  # that skin takes so much of the detail below the eye that is finer than this
LID_LIGHT = (0.82, 1.04)  # at its rim and on top of the eyeball
MIN_LASH_DARKNESS = 0.5
LASHES_DOWN = ([0.3, 1], [0, 0.8])  # likewise: how strongly the lashes show below the lid's edge


class Eye:
    def __init__(self, canvas: Canvas, side: int) -> None:
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        upper, lower = canvas.mesh[UPPER_LIDS[side]], canvas.mesh[LOWER_LIDS[side]]
        self.box = Box.around(np.vstack([upper, lower]), tuple(pixels_per_cm * cm for cm in MARGIN_CM))
        self._source = self.box.of(canvas.image).copy()
        corner = np.array(self.box[:2], np.float32)
        x, y = self._x, self._y = Box(0, 0, *self.box.size).axes()
        self._top, bottom = (contour_heights(lid[:, :2] - corner, x) for lid in (upper, lower))
        left, iris, right = (
            canvas.mesh[[UPPER_LIDS[side][0], IRISES[side], UPPER_LIDS[side][-1]], 0] - corner[0]
        )
        inward_cm = np.minimum(x - left, right - x) / pixels_per_cm
        self._span = smoothstep(inward_cm, *CORNER_CM)
        self._travel = np.maximum(bottom - self._top + SHUT_BELOW_CM * pixels_per_cm * self._span, 0)
        self._height_cm = max(float(self._travel.max()) / pixels_per_cm, LASH_CM)

        around_iris = [
            left,
            iris - IRIS_RADIUS_CM * pixels_per_cm,
            iris + IRIS_RADIUS_CM * pixels_per_cm,
            right,
        ]
        inside = smoothstep(np.minimum(y - self._top, bottom - y) / pixels_per_cm, *BALL_EDGE_CM)
        self._ball = (inside * np.interp(x, around_iris, [0, 1, 1, 0])).astype(np.float32)
        self._skin = self._lid_skin(canvas, bottom, inward_cm)
        # How much the lashes darken the skin, at each height above the lid's edge.
        light = self._source[..., :3] @ LUMA / (self._skin[..., :3] @ LUMA + 1)
        above_cm = (self._top - y) / pixels_per_cm
        darkness = np.maximum(1 - light, MIN_LASH_DARKNESS * smoothstep(above_cm, LASH_CM, 0))
        self._lashes = (darkness * smoothstep(above_cm, 1.6 * LASH_CM, 0) * self._span).astype(np.float32)

    def _lid_skin(self, canvas: Canvas, bottom: Floats, inward_cm: Floats) -> Image:
        """Spread from around the eye, without dark lashes and frames, and with the grain of the cheek."""
        pixels_per_cm, y, source = self._pixels_per_cm, self._y, self._source.astype(np.float32)
        light = source[..., :3] @ LUMA
        around = (
            1
            - coverage_between(self._top - 1.5 * LASH_CM * pixels_per_cm, bottom + LASH_CM * pixels_per_cm, y)
            * self._span
        )
        bright = np.percentile(light[around > 0.5], 60)
        known = (
            around
            * smoothstep(light, bright / 2, bright + 1) ** 2
            * smoothstep((y - bottom) / pixels_per_cm, 0.3, -1)
        )
        skin = blur(push_pull_fill(source, known.astype(np.float32)), GRAIN_CM * pixels_per_cm)

        below = 2 * bottom + 2 * LASH_CM * pixels_per_cm - y  # mirrored in a line under the lower lashes
        cheek = sample(canvas.image, self._x + self.box.left, below + self.box.top)[..., :3] @ LUMA + 1
        grain = (cheek / blur(cheek, GRAIN_CM * pixels_per_cm)).clip(0.88, 1.12) ** GRAIN
        bulge = smoothstep(inward_cm, 0, 1) * smoothstep((y - self._top) / pixels_per_cm, -FOLD_CM, LASH_CM)
        skin[..., :3] *= (grain * (LID_LIGHT[0] + (LID_LIGHT[1] - LID_LIGHT[0]) * bulge))[..., None]
        return cv2.convertScaleAbs(skin)

    def draw(self, motion: Eyes) -> Image:
        """`self.box` of the canvas on each frame."""
        x, y, pixels_per_cm, top = self._x, self._y, self._pixels_per_cm, self._top
        gaze_x, gaze_y = (
            cm.clip(-MAX_GAZE_CM, MAX_GAZE_CM)[:, None, None] for cm in (motion.gaze_x_cm, motion.gaze_y_cm)
        )
        blink = motion.blink[:, None, None]
        shut = (blink + (1 - blink) * LID_PER_GAZE * gaze_y / self._height_cm).clip(MAX_WIDENING, 1)
        drop = shut * self._travel
        edge = top + drop

        # The lashes come down with the edge, and the skin above stretches. A rising lid stretches the eye.
        fold, lashes = top - FOLD_CM * pixels_per_cm, top - LASH_CM * pixels_per_cm
        unfolded = ((y - fold) / np.maximum(lashes + drop - fold, 1e-3)).clip(0, 1)
        lid_y = y - drop * (1 - (1 - unfolded) ** 1.3)
        eye_y = (
            y
            - gaze_y * pixels_per_cm * self._ball
            - np.minimum(drop, 0) * smoothstep(y - top, self._travel / 2 + 1, 0)
        )
        ball = sample(self._source, x - gaze_x * pixels_per_cm * self._ball, eye_y)
        eyes = alpha_blend(ball, sample(self._source, x, lid_y), smoothstep(y - edge, 0.6, -0.6))

        if (closing := np.flatnonzero(shut > SPREAD_SKIN[0][0])).size:
            eyes[closing] = self._close(eyes[closing], shut[closing], edge[closing])
        return eyes

    def _close(self, eyes: Image, shut: Floats, edge: Floats) -> Image:
        y, pixels_per_cm = self._y, self._pixels_per_cm
        lid = smoothstep((y - self._top) / pixels_per_cm, -FOLD_CM, -LASH_CM) * smoothstep(
            (y - edge) / pixels_per_cm, -LASH_CM / 3, -1.6 * LASH_CM
        )
        share = lid * self._span * np.interp(shut, *SPREAD_SKIN).astype(np.float32)
        eyes = alpha_blend(eyes, np.broadcast_to(self._skin, eyes.shape), share)
        below = np.maximum(y - edge, 0)
        lashes = sample(self._lashes, self._x, self._top - below) * smoothstep(y - edge, -0.6, 0.6)
        eyes[..., :3] = eyes[..., :3] * (1 - lashes * np.interp(shut, *LASHES_DOWN))[..., None]
        return eyes
