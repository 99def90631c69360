"""The person, cut out and turned upright: the picture on which the mouth and eyes are redrawn."""

from dataclasses import dataclass

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.geometry import affine, fit_head_transform, transform
from talkface.pipelines.media.image.raster import Box

FACE_MARGIN_CM = 6
SMALL_FACE_PIXELS_PER_CM = 24  # below this the canvas is drawn at twice the portrait's size
SHARPEN = 0.06  # makes up for what the warps will blur


@dataclass(frozen=True)
class Canvas:
    image: Image  # RGBA, the colour already multiplied by the matte
    mesh: Floats  # [478, 3]
    matrix: Floats  # [2, 3], from the portrait's pixels
    zoom: int  # canvas pixels for each of the portrait's
    pixels_per_cm: float  # canvas pixels for each centimetre of the canonical face
    rotation: Floats  # [3, 3], the head's
    origin: Floats  # [3], the head's

    def place(self, shape: Floats) -> Floats:
        """Points [..., 3] of the unposed head -> the canvas."""
        return shape @ (self.rotation.T * np.float32(self.pixels_per_cm)) + self.origin


def sharpened(image: Image, amount: float = SHARPEN) -> Image:
    taps = np.array([-amount, 1 + 2 * amount, -amount])
    return cv2.sepFilter2D(image, -1, taps, taps)


def make_canvas(layer: Image, mesh: Floats, region: Box) -> Canvas:
    """Covers `region` of the RGBA `layer`, and the whole face even where the picture's edge cuts it."""
    scale, rotation, _ = fit_head_transform(mesh)
    zoom = 2 if scale < SMALL_FACE_PIXELS_PER_CM else 1
    matrix = affine(zoom * np.exp(-1j * np.arctan2(rotation[1, 0], rotation[0, 0])), 0)
    corners = np.array([(x, y) for x in region[::2] for y in region[1::2]])
    face = Box.around(transform(mesh[:, :2], matrix), FACE_MARGIN_CM * scale * zoom)
    box = Box.around(np.vstack([transform(corners, matrix), face[:2], face[2:]]))
    matrix[:, 2] = -box.left, -box.top
    layer = sharpened(layer, SHARPEN / zoom)
    image = cv2.warpAffine(layer, matrix, box.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)
    upright = np.column_stack([transform(mesh[:, :2], matrix), mesh[:, 2] * zoom])
    return Canvas(image, upright, matrix, zoom, *fit_head_transform(upright))
