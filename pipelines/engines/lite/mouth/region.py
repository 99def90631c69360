"""The box around a canvas's mouth: its colours, the denoiser's inputs, and the final compositing.

The colours of the skin and lips are measured once, and everything that is drawn in the mouth is derived from
them, so that it suits the portrait's light. On each frame the warped picture is relit by the denoiser's gain,
the wet rim of the lower lip is laid over it, and the interior fills the opening.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.jaw import JawWarp
from talkface.pipelines.engines.lite.mouth.opening import MouthOpening
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image import raster
from talkface.pipelines.media.image.raster import LUMA, Box

CROP_SIZE = (96, 64)  # The denoiser sees the box at this width and height, in pixels.
CROP_WIDTH_CM = 8.4  # This is the box's width on the face.
CROP_BELOW_LIPS_CM = 0.8  # Its centre lies this far below the middle of the lips.
MAX_LAYOUT_CM = 2  # The distances that the denoiser is given are clipped to this.
EDGE_SOFTNESS_CM = 0.08  # The lips' inner edge is this soft.
MIN_EDGE_SOFTNESS_PIXELS = 1.3  # These are the portrait's pixels, not the canvas's.

# These govern the search for the dark line between closed lips.
CLOSED_GAP_CM = 0.22  # Lips that are nearer than this count as closed.
LIP_LINE_SEARCH_CM = 0.25  # The line is sought this far above and below the mesh's.
LIP_LINE_OFFSET_COST = 2  # Each squared centimetre from the mesh costs this many times the mean light.

# These derive the colours inside the mouth from the portrait's.
COLOUR_SPOT_CM = 0.15  # A colour is sampled this far around each mesh point.
SHADOW_TINT = 1.2  # This converts the lips' log colour into each channel's gamma in shadow.
SHADOW_TINT_RANGE = (-0.22, 0.14)  # A gamma differs from 1 by no more than this.
BLACK_PERCENTILE = 0.3  # This percentile of the face's pixels is taken for its darkest colour.
BLACK_FRACTION = 0.6  # Nothing in the mouth is darker than this fraction of that colour.
FLESH_HUE = np.array([1, 0.48, 0.45])  # RGB.
FLESH_GAIN = 0.8  # The tongue's light is FLESH_GAIN * the skin's light ** FLESH_GAMMA.
FLESH_GAMMA = 0.85
FULL_SATURATION = 0.25  # Skin with less belongs to a faded or grey picture, so the tongue fades too.


def crop(boxes: Image) -> Floats:
    """Converts the mouth's box on each frame to the denoiser's [frames, channels, 64, 96], from 0 to 1."""
    planes = raster.resize_frames(boxes, CROP_SIZE).transpose(0, 3, 1, 2)
    return np.divide(planes, 255, dtype=np.float32, order="C")


class MouthRegion:
    """What is measured once around a canvas's mouth. Colours are RGB, from 0 to 1."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self.points = _snap_to_lip_line(canvas)  # [478, 2].
        half_size = np.array(CROP_SIZE) / CROP_SIZE[0] * CROP_WIDTH_CM / 2 * canvas.pixels_per_cm
        offset = np.array([0, CROP_BELOW_LIPS_CM * canvas.pixels_per_cm])
        centre = self.points[landmarks.MOUTH_CENTRE].mean(0) + offset
        self.box = Box.around(np.array([centre - half_size, centre + half_size]))
        self.x, self.y = self.box.axes()

        lower_lip = (self.points[OUTER_BOTTOM[3:8]] + self.points[INNER_BOTTOM[3:8]]) / 2
        skin = _median_colour(canvas, self.points[landmarks.BARE_SKIN])
        lips = _median_colour(canvas, lower_lip)
        self.palette = np.stack([skin, lips])
        # Shadow in a mouth takes on the lips' colour, so a light level L scales the channels by L ** gamma.
        log_lips = np.log(lips + 0.02)
        self.shadow_gamma = 1 + np.clip(SHADOW_TINT * (log_lips.mean() - log_lips), *SHADOW_TINT_RANGE)
        face = Box.around(self.points).of(canvas.image)[::2, ::2]
        opaque = face[face[..., 3] > 250, :3]
        self.black_level = BLACK_FRACTION * np.percentile(opaque, BLACK_PERCENTILE, axis=0) / 255
        # The tongue's colour comes from the skin, because lips may be painted.
        skin = skin + 1e-3
        saturation = min(float(np.ptp(skin) / skin.max()) / FULL_SATURATION, 1)
        self.flesh_colour = FLESH_GAIN * skin.max() ** FLESH_GAMMA * FLESH_HUE**saturation
        self.warp = JawWarp(canvas, self.points, self.box, self.palette, self.shadow_gamma)

    def view_of(self, warps: Image) -> Image:
        """Returns a view of the mouth's box in the lower faces that `warp` returns."""
        return self.box.relative_to(self.warp.box).of(warps)

    def layout(self, targets: Floats, teeth: Floats, sharpness: float = 1) -> Floats:
        """Returns the denoiser's conditioning [frames, 8, 64, 96] for the meshes `targets`. Its channels are:

        0: the opening's mask.
        1: the `teeth` mask [frames, 64, 96], inside the opening.
        2 to 5: centimetres below the inner top, inner bottom, outer top and outer bottom edges of the lips.
        6: centimetres beyond the mouth's corners.
        7: how sharply to draw, which is below 1 only for blurred training clips.
        """
        x, y = self.box.axes(CROP_SIZE)
        top, bottom, beyond_corners = MouthOpening.from_meshes(targets, x)
        opening = raster.coverage_between(top, bottom, y, self.box.size[0] / CROP_SIZE[0])
        outer = (raster.contour_heights(targets[:, lip], x)[:, None] for lip in (OUTER_TOP, OUTER_BOTTOM))
        layout = np.empty((len(targets), 8, *CROP_SIZE[::-1]), np.float32)
        layout[:, 0], layout[:, 1] = opening, teeth * opening
        layout[:, 2:6] = y - np.stack([top, bottom, *outer], 1)
        layout[:, 6], layout[:, 7] = beyond_corners, sharpness
        layout[:, 2:7] = (layout[:, 2:7] / self._canvas.pixels_per_cm).clip(-MAX_LAYOUT_CM, MAX_LAYOUT_CM)
        return layout

    def composite(
        self, warps: Image, opening: MouthOpening, denoised: Floats, interior: Image, rows: slice
    ) -> None:
        """Finishes `warps` in place, with the denoiser's output and the `interior` of these `rows`."""
        canvas, size, mouths = self._canvas, self.box.size, self.view_of(warps)
        planes = denoised.transpose(0, 2, 3, 1)
        # The colour and the gain get a fourth channel only to match RGBA. Alpha is restored at the end.
        rim_colour = raster.resize_frames((planes[..., :4].clip(0, 1) * 255).astype(np.uint8), size)
        gain = raster.resize_frames(planes[..., 3:4] ** self.shadow_gamma[[0, 1, 2, 0]], size)
        rim_alpha = raster.resize_frames(planes[..., 4:], size)[:, rows, :, 0]
        lit = cv2.multiply(raster.stack_frames(mouths), raster.stack_frames(gain), dtype=cv2.CV_8U)
        lit = lit.reshape(mouths.shape)
        with_rim = raster.alpha_blend(lit[:, rows], rim_colour[:, rows], rim_alpha)

        softness = max(MIN_EDGE_SOFTNESS_PIXELS * canvas.zoom, EDGE_SOFTNESS_CM * canvas.pixels_per_cm)
        inside = raster.coverage_between(opening.top, opening.bottom, self.y[rows], softness)
        # Where the far lip has turned out of sight, the opening shows the background.
        lit[:, rows] = raster.alpha_blend(with_rim, interior, inside * mouths[:, rows, :, 3] / 255)
        lit[..., 3] = mouths[..., 3]
        mouths[:] = lit


def _median_colour(canvas: Canvas, points: Floats) -> Floats:
    """Returns the median colour around `points` [n, 2]."""
    offsets = np.array([[-1, 0], [1, 0], [0, -0.5], [0, 0.5], [0, 0]]) * COLOUR_SPOT_CM * canvas.pixels_per_cm
    spots = points[:, None] + offsets
    colours = raster.sample(canvas.image, spots[..., 0], spots[..., 1])[..., :3]
    return np.median(colours, (0, 1)).astype(np.float32) / 255


def _snap_to_lip_line(canvas: Canvas) -> Floats:
    """Returns the mesh [478, 2], corrected so that closed lips meet on the picture's own dark line.

    The mesh is a pixel or two out, which would leave that line stranded on one lip as they part.
    """
    points = canvas.mesh[:, :2].copy()
    top, bottom = points[INNER_TOP], points[INNER_BOTTOM]
    if (bottom - top)[:, 1].max() > CLOSED_GAP_CM * canvas.pixels_per_cm:
        return points
    # A strip along the line is sampled, and each of its columns picks its darkest row.
    line = (top + bottom) / 2
    offsets_cm = np.linspace(-LIP_LINE_SEARCH_CM, LIP_LINE_SEARCH_CM, 21)[:, None]
    x = np.linspace(line[0, 0], line[-1, 0], 41)
    y = raster.contour_heights(line, x) + offsets_cm * canvas.pixels_per_cm
    light = raster.sample(canvas.image, x, y)[..., :3] @ LUMA
    offset_cost = light.mean() * LIP_LINE_OFFSET_COST * offsets_cm**2
    cost = cv2.GaussianBlur(light, (0, 0), 2.5, sigmaY=1) + offset_cost
    best_cm = raster.blur(offsets_cm[cost.argmin(0)], 2)[:, 0]
    line[:, 1] += np.interp(line[:, 0], x, best_cm) * canvas.pixels_per_cm
    points[INNER_TOP] = points[INNER_BOTTOM] = line
    return points
