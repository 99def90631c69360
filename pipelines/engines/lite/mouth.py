"""Redraws the mouth: the warp, then the denoiser's inside of the mouth, then the teeth."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.jaw import JawWarp
from talkface.pipelines.engines.lite.raster import LUMA, Box, between, blur, contour, mix, resize, sample
from talkface.pipelines.faces.expression import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP

CROP = (96, 64)  # what the denoiser sees, in pixels
CROP_CM = 8.4  # its width
WINDOW = 8  # frames that it sees together
SKIN = [205, 425, 50, 280, 101, 330, 5, 195]  # cheeks and nose, above any beard


def colour_at(canvas: Canvas, points: Floats) -> Floats:
    """The median colour near some points, from 0 to 1."""
    offsets = np.array([[-1, 0], [1, 0], [0, -0.5], [0, 0.5], [0, 0]]) * 0.15 * canvas.unit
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
    if (bottom - top)[:, 1].max() > 0.22 * canvas.unit:
        return points
    seam, steps = (top + bottom) / 2, np.linspace(-0.25, 0.25, 21)[:, None]
    x = np.linspace(seam[0, 0], seam[-1, 0], 41)
    light = sample(canvas.image, x, contour(seam, x) + steps * canvas.unit)[..., :3] @ LUMA
    cost = cv2.GaussianBlur(light, (0, 0), 2.5, sigmaY=1) + light.mean() * 2 * steps**2
    seam[:, 1] += np.interp(seam[:, 0], x, blur(steps[cost.argmin(0)], 2)[:, 0]) * canvas.unit
    points[INNER_TOP] = points[INNER_BOTTOM] = seam
    return points


class Mouth:
    def __init__(self, canvas: Canvas) -> None:
        self.points = snap_lips(canvas)
        self._unit, self._zoom = canvas.unit, canvas.zoom
        half = np.array(CROP) / CROP[0] * CROP_CM / 2 * canvas.unit
        centre = self.points[[61, 291, 13, 0]].mean(0) + np.array([0, 0.8 * canvas.unit])
        self.box = Box.around(np.array([centre - half, centre + half]))
        self.warp = JawWarp(canvas, self.points, self.box)
        lips = (self.points[OUTER_BOTTOM[3:8]] + self.points[INNER_BOTTOM[3:8]]) / 2
        self.palette = np.stack([colour_at(canvas, self.points[SKIN]), colour_at(canvas, lips)])
        self._axes, self._crop_axes = self.box.axes(), self.box.axes(CROP)

    def within(self, warp: Image) -> Image:
        """A view of the mouth's box in a warped lower face."""
        return Box(*np.subtract(self.box, self.warp.box[:2] * 2)).of(warp)

    def opening(self, target: Floats) -> Floats:
        """The space between the lips, as a mask of the crop."""
        x, y = self._crop_axes
        top, bottom = contour(target[INNER_TOP], x), contour(target[INNER_BOTTOM], x)
        return between(top, bottom, y, self.box.size[0] / CROP[0])

    def crop(self, image: Image) -> Floats:
        """The mouth's box at the denoiser's size, from 0 to 1."""
        return resize(image, CROP)[..., :3] / np.float32(255)

    def layout(self, target: Floats, teeth: Floats, sharpness: float = 1) -> Floats:
        """[8, height, width]: what the denoiser is told of the lips, the `teeth` mask and the look to give."""
        x, y = self._crop_axes
        opening = self.opening(target)
        lines = (INNER_TOP, INNER_BOTTOM, OUTER_TOP, OUTER_BOTTOM)
        heights = np.stack([y - contour(target[line], x) for line in lines]) / np.float32(self._unit)
        beyond = np.maximum(target[INNER_TOP[0], 0] - x, x - target[INNER_TOP[-1], 0]) / self._unit
        beyond = np.broadcast_to(beyond.astype(np.float32), opening.shape)
        distances = np.clip([*heights, beyond], -2, 2)
        return np.stack([opening, teeth * opening, *distances, np.full_like(opening, sharpness)])

    def paint(self, target: Floats, warp: Image, drawn: Floats, teeth: Image, image: Image) -> None:
        """Puts the `warp`, the denoiser's output [5, h, w] and the RGBA `teeth` on the canvas `image`."""
        x, y = self._axes
        top, bottom = contour(target[INNER_TOP], x), contour(target[INNER_BOTTOM], x)
        opening = between(top, bottom, y, max(1.3 * self._zoom, 0.06 * self._unit))
        *inside, gain, rim = (resize(plane, self.box.size) for plane in drawn)
        self.warp.box.of(image)[:] = warp
        view = self.box.of(image)
        alpha = cv2.extractChannel(view, 3)
        colour = cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in inside] + [alpha])
        lit = cv2.multiply(view, cv2.merge([gain, gain, gain, np.ones_like(gain)]), dtype=cv2.CV_8U)
        painted = mix(mix(lit, colour, np.maximum(opening, rim)), teeth, opening * teeth[..., 3] / 255)
        view[:] = cv2.insertChannel(alpha, painted, 3)
