"""Draws blinks, squints and gaze. Only the eye and its lids are redrawn, so that glasses keep their shape.

The eye is two layers, each a warp of the portrait. The eyeball slides to follow the gaze. The upper lid comes
down over it, with its lashes moving rigidly and the skin above them stretching. That little skin would smear
in a full blink, so it fades to a lid that is synthesized from the skin around the eye. The lower lid
rises in front of the eyeball in a smile, and a little in a blink.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.expressions import added_smile_share
from talkface.pipelines.faces.landmarks import IRISES, LOWER_LIDS, UPPER_LIDS
from talkface.pipelines.media.image import raster
from talkface.pipelines.media.image.raster import LUMA, Box, alpha_blend, blur, sample
from talkface.pipelines.motion.motion import HAPPY, Eyes

MARGIN_CM = (0.6, 1.0, 0.6, 0.7)  # The box reaches this far beyond the lids: left, up, right and down.

# These govern the eyeball.
IRIS_RADIUS_CM = 0.55  # The iris moves rigidly, and the white on each side of it stretches.
MAX_GAZE_CM = 0.3
EYEBALL_FADE_CM = (-0.06, 0.14)  # Its motion fades in between these distances inside the lids.

# These govern the lid's motion. Its closure runs from 0, as in the portrait, to 1.
LASH_CM = 0.17  # A band of this height above the eye comes down without stretching.
FOLD_CM = 0.55  # The skin up to this height unfolds, and nothing higher is touched.
CORNER_FADE_CM = (-0.45, 0.25)  # The lid's motion fades in between these distances inside each corner.
LID_EDGE_PIXELS = 0.6  # Its edge is soft for this distance on each side.
OVERLAP_CM = 0.02  # A closed lid goes this far past the lower one, so that no white is left.
MIN_CLOSURE = -0.12  # An eye that opened wider would stretch its iris.
LID_PER_GAZE = 0.7  # The lid follows this fraction of the iris's motion up and down.

# The lids close by these fractions of the eye's height in each of `EXPRESSION_SHAPES`.
EXPRESSION_SQUINTS = (0.24, 0.1, 0.08)  # This is the lower lid.
EXPRESSION_CLOSURES = (0.05, 0.08, 0)  # This is the upper lid.
BLINK_SQUINT = 0.12  # The lower lid rises this much in a blink.
LOWER_LID_CM = 0.55  # The skin down to this depth rises with it.

# These govern the synthesized lid. A curve is some closures, and the opacity at each of them.
SKIN_OPACITY_CURVE = ([0.1, 0.45, 1], [0, 0.55, 0.8])
LASH_OPACITY_CURVE = ([0.3, 1], [0, 1])  # This is for the lashes that hang below the lid's edge.
LASH_DARKNESS_RANGE = (0.5, 0.85)  # They take away as much light as the portrait's do, within this range.
LASH_LENGTHS_CM = (0.14, 0.36)  # They are this long at the inner corner and at the outer one.
LASH_SPACING_CM = 0.07  # They gather in strands that are this far apart, and of uneven length.
MIN_STRAND_LENGTH = 0.55  # This is a fraction of the longest.
LASH_SWEEP = 0.7  # At the outer corner, they lean this far outwards for their length.
GRAIN_CM = 0.12  # Detail that is finer than this is borrowed from the cheek.
GRAIN_STRENGTH = 0.7  # Its contrast is raised to this power.
LID_RIM_LIGHT = 0.82  # The lid's light is scaled by this at its rim.
LID_BULGE_LIGHT = 1.04  # It is scaled by this on top of the eyeball.


class Eye:
    """One eye, which lies inside `box` of the canvas. `side` is 0 for the picture's left, or 1."""

    def __init__(self, canvas: Canvas, side: int) -> None:
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        upper, lower = canvas.mesh[UPPER_LIDS[side], :2], canvas.mesh[LOWER_LIDS[side], :2]
        self.box = Box.around(np.vstack([upper, lower]), np.multiply(MARGIN_CM, pixels_per_cm))
        self._source = self.box.of(canvas.image).copy()
        # From here on, coordinates are relative to the box.
        corner = np.array([self.box.left, self.box.top], np.float32)
        x, y = self._x, self._y = Box(0, 0, *self.box.size).axes()
        self._top, bottom = (raster.contour_heights(lid - corner, x) for lid in (upper, lower))
        left, iris, right = np.array([upper[0, 0], canvas.mesh[IRISES[side], 0], upper[-1, 0]]) - corner[0]
        inside_corners_cm = np.minimum(x - left, right - x) / pixels_per_cm
        self._lid_weight = smoothstep(inside_corners_cm, *CORNER_FADE_CM)
        # The lid's edge travels this many pixels in each column to close.
        self._travel = np.maximum(bottom - self._top + OVERLAP_CM * pixels_per_cm * self._lid_weight, 0)
        self._height_cm = max(float(self._travel.max()) / pixels_per_cm, LASH_CM)

        iris_radius = IRIS_RADIUS_CM * pixels_per_cm
        on_iris = np.interp(x, [left, iris - iris_radius, iris + iris_radius, right], [0, 1, 1, 0])
        inside_lids = smoothstep(np.minimum(y - self._top, bottom - y) / pixels_per_cm, *EYEBALL_FADE_CM)
        self._gaze_weight = (inside_lids * on_iris).astype(np.float32)
        self._skin = self._synthesize_lid(canvas, bottom, inside_corners_cm)
        self._lashes = self._synthesize_lashes((x - left) / (right - left), side, canvas.zoom)
        self._bottom = bottom
        self._narrowing = np.array([EXPRESSION_SQUINTS, EXPRESSION_CLOSURES], np.float32)
        self._narrowing[:, HAPPY] *= added_smile_share(canvas)

    def draw(self, motion: Eyes, expression_weights: Floats) -> Image:
        """Returns the box on each frame, as [frames, height, width, 4]."""
        x, y, top, pixels_per_cm = self._x, self._y, self._top, self._pixels_per_cm
        gaze_x_cm = motion.gaze_x_cm.clip(-MAX_GAZE_CM, MAX_GAZE_CM)[:, None, None]
        gaze_y_cm = motion.gaze_y_cm.clip(-MAX_GAZE_CM, MAX_GAZE_CM)[:, None, None]
        squint, lowering = (self._narrowing @ expression_weights.T)[..., None, None]
        blink = lowering + (1 - lowering) * motion.blink[:, None, None]
        closure = (blink + (1 - blink) * LID_PER_GAZE * gaze_y_cm / self._height_cm).clip(MIN_CLOSURE, 1)
        rise = np.maximum(squint, BLINK_SQUINT * blink.clip(0) ** 2) * self._travel
        drop = closure * (self._travel - rise)
        edge, lower_edge = top + drop, self._bottom - rise

        # The lashes come down with the edge, and the skin between them and the fold stretches.
        fold_y, lashes_y = top - FOLD_CM * pixels_per_cm, top - LASH_CM * pixels_per_cm
        towards_lashes = ((y - fold_y) / np.maximum(lashes_y + drop - fold_y, 1e-3)).clip(0, 1)
        upper_lid_y = y - drop * (1 - (1 - towards_lashes) ** 1.3)
        lower_lid_y = y + rise * (1 - (y - lower_edge) / (LOWER_LID_CM * pixels_per_cm)).clip(0, 1)
        lids = sample(self._source, x, np.where(y < (edge + lower_edge) / 2, upper_lid_y, lower_lid_y))
        # A rising lid stretches the top of the eyeball, since the portrait shows no more of it.
        stretch = np.minimum(drop, 0) * smoothstep(y - top, self._travel / 2 + 1, 0)
        eyeball_x = x - gaze_x_cm * pixels_per_cm * self._gaze_weight
        eyeball_y = y - gaze_y_cm * pixels_per_cm * self._gaze_weight - stretch
        eyeball = sample(self._source, eyeball_x, eyeball_y)
        inside_lids = np.minimum(y - edge, lower_edge - y)
        eyes = alpha_blend(eyeball, lids, smoothstep(inside_lids, LID_EDGE_PIXELS, -LID_EDGE_PIXELS))

        if (closing := np.flatnonzero(closure > SKIN_OPACITY_CURVE[0][0])).size:
            eyes[closing] = self._overlay_lid(eyes[closing], closure[closing], y - edge[closing])
        return eyes

    def _synthesize_lid(self, canvas: Canvas, bottom: Floats, inside_corners_cm: Floats) -> Image:
        """Returns the box filled with skin from around the eye, with the cheek's grain and a bulge."""
        pixels_per_cm, y, source = self._pixels_per_cm, self._y, self._source.astype(np.float32)
        eye_top, eye_bottom = self._top - 1.5 * LASH_CM * pixels_per_cm, bottom + LASH_CM * pixels_per_cm
        outside_eye = 1 - raster.coverage_between(eye_top, eye_bottom, y) * self._lid_weight
        # Dark pixels are probably lashes or the frame of glasses, and skin above the eye is the best match.
        light = source[..., :3] @ LUMA
        skin_light = np.percentile(light[outside_eye > 0.5], 60)
        bright = smoothstep(light, skin_light / 2, skin_light + 1) ** 2
        known = outside_eye * bright * smoothstep((y - bottom) / pixels_per_cm, 0.3, -1)
        skin = blur(raster.push_pull_fill(source, known.astype(np.float32)), GRAIN_CM * pixels_per_cm)

        # The cheek is mirrored in a line under the lower lashes.
        cheek_y = 2 * bottom + 2 * LASH_CM * pixels_per_cm - y
        cheek = sample(canvas.image, self._x + self.box.left, cheek_y + self.box.top)[..., :3] @ LUMA + 1
        grain = (cheek / blur(cheek, GRAIN_CM * pixels_per_cm)).clip(0.88, 1.12) ** GRAIN_STRENGTH
        below_fold = smoothstep((y - self._top) / pixels_per_cm, -FOLD_CM, LASH_CM)
        bulge = smoothstep(inside_corners_cm, 0, 1) * below_fold
        skin[..., :3] *= (grain * (LID_RIM_LIGHT + (LID_BULGE_LIGHT - LID_RIM_LIGHT) * bulge))[..., None]
        return cv2.convertScaleAbs(skin)

    def _synthesize_lashes(self, along_eye: Floats, side: int, zoom: int) -> Floats:
        """Returns how much light the lashes of a shut lid take away, if its edge is the open lid's.

        `along_eye` [width] runs from 0 at the eye's left corner to 1 at its right.
        """
        below_cm, outwards = (self._y - self._top) / self._pixels_per_cm, along_eye if side else 1 - along_eye
        light = self._source[..., :3] @ LUMA / (self._skin[..., :3] @ LUMA + 1)
        darkest = np.where(np.abs(below_cm + LASH_CM / 3) < LASH_CM, light, 1).min(0)
        darkness = np.clip(1 - np.median(darkest[np.abs(along_eye - 0.5) < 0.5]), *LASH_DARKNESS_RANGE)
        # Darker lashes are longer too, and all of them are short at the very corners.
        taper = smoothstep(np.minimum(outwards, 1.1 - outwards), 0, 0.25)
        length_cm = np.interp(outwards, [0, 0.8], LASH_LENGTHS_CM) * darkness / LASH_DARKNESS_RANGE[1]
        roots_cm = self._x / self._pixels_per_cm - LASH_SWEEP * (2 * side - 1) * outwards * below_cm
        strands = np.random.default_rng(side).uniform(MIN_STRAND_LENGTH, 1, self.box.size[0])
        length_cm = length_cm * np.interp(roots_cm / LASH_SPACING_CM, np.arange(len(strands)), strands)
        lashes = smoothstep(below_cm / length_cm, 1.3, 0.2) * smoothstep(below_cm, -LASH_CM, 0) * taper
        return blur((darkness * lashes).astype(np.float32), zoom / 2)

    def _overlay_lid(self, eyes: Image, closure: Floats, below_edge: Floats) -> Image:
        """Fades in the synthesized skin between the fold and the lashes, and hangs lashes below the edge."""
        below_fold = smoothstep((self._y - self._top) / self._pixels_per_cm, -FOLD_CM, -LASH_CM)
        above_lashes = smoothstep(below_edge / self._pixels_per_cm, -LASH_CM / 3, -1.6 * LASH_CM)
        opacity = np.interp(closure, *SKIN_OPACITY_CURVE).astype(np.float32)
        alpha = below_fold * above_lashes * self._lid_weight * opacity
        eyes = alpha_blend(eyes, np.broadcast_to(self._skin, eyes.shape), alpha)
        lashes = sample(self._lashes, self._x, self._top + below_edge)
        eyes[..., :3] = eyes[..., :3] * (1 - lashes * np.interp(closure, *LASH_OPACITY_CURVE))[..., None]
        return eyes
