"""Redraws the mouth: the warp, the denoiser's light and wet rim around the opening, and the inside."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.jaw import JawWarp
from talkface.pipelines.engines.lite.mouth.opening import Opening
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.raster import (
    LUMA,
    Box,
    alpha_blend,
    blur,
    contour_heights,
    coverage_between,
    resize_frames,
    sample,
    stack_frames,
)

CROP = (96, 64)  # what the denoiser sees, in pixels
CROP_CM, CROP_BELOW_LIPS_CM = 8.4, 0.8  # its width, and where its centre is
LAYOUT_REACH_CM = 2  # distances from the lips are told up to this
COLOUR_SPOT_CM = 0.15
SHUT_GAP_CM, SEAM_SEARCH_CM = (
    0.22,
    0.25,
)  # lips this close are shut, and their dark line is sought this far off
SEAM_SHIFT_COST = 2  # of the mean light, for a squared centimetre off the mesh
WARMTH_GAIN, WARMTH_RANGE = 1.2, (-0.22, 0.14)  # from the lips' colour to each channel's power in shadow
BLACK_PERCENTILE, BLACK_SHARE = 0.3, 0.6  # nothing in the mouth is darker than so much of the face's darkest
SKIN = [205, 425, 50, 280, 101, 330, 5, 195]  # cheeks and nose, above any beard
FLESH_HUE, FLESH_LIGHT, FLESH_GAMMA = np.array([1, 0.47, 0.47]), 0.8, 0.85  # from the skin's light
SKIN_SATURATION = 0.25  # a picture with less is drained of colour, and so is its mouth
EDGE_PIXELS, EDGE_CM = 1.3, 0.08  # the lips' inner edge is as soft as the larger of these


def crop(boxes: Image) -> Floats:
    """The mouth's box on each frame -> [frames, channels, h, w] at the denoiser's size, from 0 to 1."""
    return np.ascontiguousarray(resize_frames(boxes, CROP).transpose(0, 3, 1, 2)) / np.float32(255)


def colour_at(canvas: Canvas, points: Floats) -> Floats:
    """The median colour near some points, from 0 to 1."""
    offsets = np.array([[-1, 0], [1, 0], [0, -0.5], [0, 0.5], [0, 0]]) * COLOUR_SPOT_CM * canvas.pixels_per_cm
    near = points[:, None, :2] + offsets
    return (
        np.median(sample(canvas.image, near[..., 0], near[..., 1])[..., :3], (0, 1)).astype(np.float32) / 255
    )


def snap_lips(canvas: Canvas) -> Floats:
    """The mesh [478, 2], with closed lips meeting on the picture's own dark line.

    The mesh is a pixel or two out, which would leave that line stranded on one lip as they part.
    """
    points = canvas.mesh[:, :2].copy()
    top, bottom = points[INNER_TOP], points[INNER_BOTTOM]
    if (bottom - top)[:, 1].max() > SHUT_GAP_CM * canvas.pixels_per_cm:
        return points
    seam, steps = (top + bottom) / 2, np.linspace(-SEAM_SEARCH_CM, SEAM_SEARCH_CM, 21)[:, None]
    x = np.linspace(seam[0, 0], seam[-1, 0], 41)
    light = sample(canvas.image, x, contour_heights(seam, x) + steps * canvas.pixels_per_cm)[..., :3] @ LUMA
    cost = cv2.GaussianBlur(light, (0, 0), 2.5, sigmaY=1) + light.mean() * SEAM_SHIFT_COST * steps**2
    seam[:, 1] += np.interp(seam[:, 0], x, blur(steps[cost.argmin(0)], 2)[:, 0]) * canvas.pixels_per_cm
    points[INNER_TOP] = points[INNER_BOTTOM] = seam
    return points


class MouthRegion:
    def __init__(self, canvas: Canvas) -> None:
        self.points = snap_lips(canvas)
        self._pixels_per_cm, self._zoom = canvas.pixels_per_cm, canvas.zoom
        half = np.array(CROP) / CROP[0] * CROP_CM / 2 * canvas.pixels_per_cm
        centre = self.points[[61, 291, 13, 0]].mean(0) + np.array(
            [0, CROP_BELOW_LIPS_CM * canvas.pixels_per_cm]
        )
        self.box = Box.around(np.array([centre - half, centre + half]))
        lips = (self.points[OUTER_BOTTOM[3:8]] + self.points[INNER_BOTTOM[3:8]]) / 2
        self.palette = np.stack([colour_at(canvas, self.points[SKIN]), colour_at(canvas, lips)])
        # Shadow in a mouth takes the lips' colour: each channel darkens by its own power.
        logs = np.log(self.palette[1] + 0.02)
        self.warmth = 1 + np.clip(WARMTH_GAIN * (logs.mean() - logs), *WARMTH_RANGE)
        self.warp = JawWarp(canvas, self.points, self.box, self.warmth)
        self.axes = self.box.axes()
        face = Box.around(self.points).of(canvas.image)[::2, ::2]
        self.black = BLACK_SHARE * np.percentile(face[face[..., 3] > 250, :3], BLACK_PERCENTILE, axis=0) / 255
        # A tongue is redder than the lips, whatever their paint, and as colourful as the skin.
        skin = self.palette[0] + 1e-3
        colourful = min(float(np.ptp(skin) / skin.max()) / SKIN_SATURATION, 1)
        self.flesh = FLESH_LIGHT * skin.max() ** FLESH_GAMMA * FLESH_HUE**colourful

    def within(self, warps: Image) -> Image:
        """A view of the mouth's box in warped lower faces."""
        return Box(*np.subtract(self.box, self.warp.box[:2] * 2)).of(warps)

    def layout(self, targets: Floats, teeth: Floats, sharpness: float = 1) -> Floats:
        """What the denoiser is told, [frames, 8, h, w].

        The opening; the `teeth` masks; centimetres below the inner and outer lips' tops and bottoms, and
        beyond the corners; and how sharp to draw.
        """
        x, y = self.box.axes(CROP)
        top, bottom, beyond = Opening.of(targets, x)
        opening = coverage_between(top, bottom, y, self.box.size[0] / CROP[0])
        outer = (contour_heights(targets[:, line], x)[:, None] for line in (OUTER_TOP, OUTER_BOTTOM))
        layout = np.empty((len(targets), 8, *CROP[::-1]), np.float32)
        layout[:, 0], layout[:, 1], layout[:, 6], layout[:, 7] = opening, teeth * opening, beyond, sharpness
        layout[:, 2:6] = y - np.stack([top, bottom, *outer], 1)
        layout[:, 2:7] = (layout[:, 2:7] / self._pixels_per_cm).clip(-LAYOUT_REACH_CM, LAYOUT_REACH_CM)
        return layout

    def paint(self, warps: Image, opening: Opening, drawn: Floats, interior: Image, band: slice) -> None:
        """Finishes `warps` with the `interior` of a `band`, and the denoiser's output [frames, 5, h, w]."""
        size, view = self.box.size, self.within(warps)
        softness = max(EDGE_PIXELS * self._zoom, EDGE_CM * self._pixels_per_cm)
        inside = coverage_between(opening.top, opening.bottom, self.axes[1][band], softness)
        planes = drawn.transpose(0, 2, 3, 1)
        colour = resize_frames((planes[..., :4].clip(0, 1) * 255).astype(np.uint8), size)
        gain = resize_frames(planes[..., 3:4] ** self.warmth[[0, 1, 2, 0]], size)
        rim = resize_frames(planes[..., 4:], size)[:, band, :, 0]
        lit = cv2.multiply(stack_frames(view), stack_frames(gain), dtype=cv2.CV_8U).reshape(view.shape)
        # Where the far lip has turned out of sight, the opening is background.
        lit[:, band] = alpha_blend(
            alpha_blend(lit[:, band], colour[:, band], rim), interior, inside * view[:, band, :, 3] / 255
        )
        lit[..., 3] = view[..., 3]
        view[:] = lit
