"""Shades the lines that a frown or a worried look makes between the brows and above them.

A warp moves the brows but leaves the skin smooth, and faint brows then show no expression at all. So the
portrait's own lines are deepened, and soft ones are added for a face that has none.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.faces.landmarks import BETWEEN_BROWS
from talkface.pipelines.media.image.raster import LUMA, Box, blur

# Positions are in centimetres across and up from the point between the brows.
MARGIN_CM = (3.6, 4.8, 3.6, 0.7)  # The box reaches this far: left, up, right and down.
FADE_CM = (0.15, 0.7)  # The shading fades in between these distances inside it.
# A furrow is its distance across, its lean, the height of its middle, and half of its length.
FURROWS = ((-0.58, -0.06, 0.6, 0.65), (0.62, 0.1, 0.75, 0.85))
# A wrinkle is its height, its fall for each squared centimetre across, and half of its length.
WRINKLES = ((2.45, 0.06, 1.7), (3.2, 0.035, 2.3), (3.95, 0.02, 1.9))
LINE_CM = 0.17  # This is half the width of a line's shadow.
RIDGE_CM = 0.38  # The skin bulges and catches the light this far beside it.
RIDGE_SHARE = 0.15
# In each of `EXPRESSION_SHAPES`, these are the depths of the furrows and of the wrinkles, in log light.
DEPTHS = ((0, 0), (0.125, 0), (0.09, 0.055))
OWN_LINES_CM = (0.05, 0.3)  # The portrait's own lines are its detail between these two scales.
OWN_LINES_GAIN = 7  # At a depth of 1, they would gain this many times their contrast.
MAX_OWN_CONTRAST = 0.12  # In log light. Anything stronger is hair or glasses.


class Forehead:
    """The middle of the forehead, which lies inside `box`. `shadow_gamma` [3] tints its shadows."""

    def __init__(self, canvas: Canvas, shadow_gamma: Floats) -> None:
        self._gamma = np.r_[shadow_gamma, 0].astype(np.float32)  # The zero leaves alpha unchanged.
        pixels_per_cm, centre = canvas.pixels_per_cm, canvas.mesh[BETWEEN_BROWS, :2]
        self.box = Box.around(centre[None], np.multiply(MARGIN_CM, pixels_per_cm))
        self._source = self.box.of(canvas.image).copy()
        x, y = self.box.axes()
        across = (x - centre[0]) / pixels_per_cm / canvas.rotation[0, 0]
        up = (centre[1] - y) / pixels_per_cm / canvas.rotation[1, 1]

        light = np.log(self._source[..., :3] @ LUMA + 1, dtype=np.float32)
        fine, coarse = (blur(light, scale_cm * pixels_per_cm) for scale_cm in OWN_LINES_CM)
        own_lines = OWN_LINES_GAIN * (fine - coarse).clip(-MAX_OWN_CONTRAST, MAX_OWN_CONTRAST)
        furrows = own_lines * _gaussian(across, 1) * _gaussian(up - 0.8, 1.2)
        for offset, lean, middle, reach in FURROWS:
            furrows += _line(across - offset - lean * (up - middle)) * _gaussian(up - middle, reach)
        wrinkles = 2 * own_lines * _gaussian(across, 2.6) * _gaussian(up - 3.2, 1.2)
        for height, fall, reach in WRINKLES:
            wrinkles += _line(up - height + fall * across**2) * _gaussian(across, reach)
        fade = smoothstep(self.box.inset(x, y) / pixels_per_cm, *FADE_CM)
        self._log_gains = np.tensordot(DEPTHS, [furrows * fade, wrinkles * fade], 1).astype(np.float32)

    def draw(self, expression_weights: Floats) -> list[Image]:
        """Returns the box on each frame. Frames with the same expression share one array."""
        distinct, indices = np.unique(expression_weights, axis=0, return_inverse=True)
        images = [self._shade(weights) for weights in distinct]
        return [images[index] for index in indices]

    def _shade(self, weights: Floats) -> Image:
        if not (weights @ DEPTHS).any():
            return self._source
        gains = np.exp(np.tensordot(weights, self._log_gains, 1)[..., None] * self._gamma)
        return cv2.multiply(self._source, gains, dtype=cv2.CV_8U)


def _line(distance_cm: AnyFloats) -> AnyFloats:
    """Returns the change in log light across a line of depth 1, with a ridge on each side of it."""
    return RIDGE_SHARE * _gaussian(np.abs(distance_cm) - RIDGE_CM, 1.5 * LINE_CM) - _gaussian(
        distance_cm, LINE_CM
    )


def _gaussian(distance: AnyFloats, spread: float) -> AnyFloats:
    return np.exp(-np.square(distance / spread))
