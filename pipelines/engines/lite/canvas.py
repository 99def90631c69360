"""The canvas: a copy of the person, rotated upright, on which the mouth and eyes are redrawn.

With the head's roll removed, each lip and eyelid is a curve with one height in every column, which is how the
other modules describe them. A small face is drawn at twice its size, so that thin features survive the warps.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Image
from talkface.pipelines.faces.geometry import affine, fit_head_transform, transform
from talkface.pipelines.media.image.raster import Box

FACE_MARGIN_CM = 6  # The canvas always reaches this far beyond the face.
SMALL_FACE_PIXELS_PER_CM = 24  # A face with fewer is drawn at twice its size.
SHARPEN_AMOUNT = 0.06  # This makes up for the blur that the warps will add.


@dataclass(frozen=True)
class Canvas:
    image: Image  # RGBA, with premultiplied alpha.
    mesh: Floats  # [478, 3], in the canvas's pixels.
    matrix: Doubles  # [2, 3]. It maps the portrait's pixels to the canvas's.
    zoom: int  # The canvas has this many pixels for each of the portrait's.
    pixels_per_cm: float
    rotation: Floats  # [3, 3]. This and `origin` are the head's pose on the canvas.
    origin: Floats  # [3].

    def project(self, shape: AnyFloats) -> AnyFloats:
        """Maps points [..., 3] of the unposed head, in centimetres, to the canvas. Their depth is kept."""
        return shape @ (self.rotation.T * np.float32(self.pixels_per_cm)) + self.origin


def sharpen(image: Image, amount: float) -> Image:
    """Applies an unsharp mask of three pixels along each axis."""
    kernel = np.array([-amount, 1 + 2 * amount, -amount])
    return cv2.sepFilter2D(image, -1, kernel, kernel)


def make_canvas(layer: Image, mesh: Floats, region: Box) -> Canvas:
    """Returns a canvas that holds `region` of the RGBA `layer`, and the whole face.

    Where the picture's edge cuts either of them, the missing part repeats the pixels on that edge.
    """
    pixels_per_cm, rotation, _ = fit_head_transform(mesh)
    zoom = 2 if pixels_per_cm < SMALL_FACE_PIXELS_PER_CM else 1
    roll = np.arctan2(rotation[1, 0], rotation[0, 0])
    matrix = affine(zoom * np.exp(-1j * roll), 0)
    corners = np.array([(x, y) for x in (region.left, region.right) for y in (region.top, region.bottom)])
    face = Box.around(transform(mesh[:, :2], matrix), FACE_MARGIN_CM * pixels_per_cm * zoom)
    box = Box.around(np.vstack([transform(corners, matrix), np.reshape(face, (2, 2))]))
    matrix[:, 2] = -box.left, -box.top
    layer = sharpen(layer, SHARPEN_AMOUNT / zoom)
    image = cv2.warpAffine(layer, matrix, box.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    upright_mesh = np.column_stack([transform(mesh[:, :2], matrix), mesh[:, 2] * zoom])
    return Canvas(image, upright_mesh, matrix, zoom, *fit_head_transform(upright_mesh))
