"""Holds helpers for painting on a crop of the mouth or the eyes.

A position is a complex number, x + iy, in centimetres from the centre of the crop.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from talkface.pipelines.arrays import AnyFloats

Positions = NDArray[np.inexact]  # These are complex, but NumPy's stubs type some complex arithmetic as real.

SIDE_PX = 128
SIDE_CM = 16.0
PX_PER_CM = SIDE_PX / SIDE_CM
_AXIS = (np.arange(SIDE_PX, dtype=np.float32) - (SIDE_PX - 1) / 2) / PX_PER_CM
POSITIONS = (_AXIS + 1j * _AXIS[:, None]).astype(np.complex64)  # There is one for each pixel.
X, Y = POSITIONS.real.copy(), POSITIONS.imag.copy()


def noise(random: Generator, across: int, down: int | None = None) -> AnyFloats:
    """Returns smooth noise of about unit deviation, with this many cells across and down."""
    cells = random.standard_normal((down or across, across), np.float32)
    return cv2.resize(cells, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def soft_mask(depth_cm: AnyFloats, edge_cm: float = 0.15) -> AnyFloats:
    """Returns the opacity of the shape in which `depth_cm` is positive."""
    return (depth_cm / edge_cm + 0.5).clip(0, 1)


def distance_to_segment(positions: Positions, start: complex, end: complex) -> AnyFloats:
    """Returns each position's distance from a line segment."""
    along = ((positions - start) / (end - start)).real.clip(0, 1)
    return np.abs(positions - start - along * (end - start))


def superellipse(across: AnyFloats, down: AnyFloats, power: float) -> AnyFloats:
    """Returns 1 on the outline, for distances in half-widths and half-heights. Higher powers are squarer."""
    return (abs(across) ** power + abs(down) ** power) ** (1 / power)


def blur(layer: AnyFloats, cm: float) -> AnyFloats:
    return cv2.GaussianBlur(layer, (0, 0), cm * PX_PER_CM)


def paint(picture: AnyFloats, colour: AnyFloats | float, opacity: AnyFloats) -> AnyFloats:
    """Blends a colour, or another picture, over the picture with this opacity."""
    return (picture + (colour - picture) * opacity[..., None]).astype(np.float32)


def shaded(colour: AnyFloats, light: AnyFloats) -> AnyFloats:
    """Returns a picture of one colour under the brightness map `light`."""
    return light[..., None] * colour.astype(np.float32)


def skin_colour(picture: AnyFloats) -> AnyFloats:
    """Returns the median colour of the middle of the crop, most of which is skin."""
    return np.median(picture[32:88:4, 36:92:4].reshape(-1, 3), 0)


def cartoon_skin(random: Generator) -> AnyFloats:
    return np.array([250, 222, 200]) + random.normal(0, 8, 3)


def random_direction(random: Generator) -> complex:
    return complex(np.exp(2j * np.pi * random.random()))
