"""The texture that the head's warp samples: the canvas, at twice the portrait's size.

Bilinear samples of a picture that was enlarged bicubically are sharp, and cost a third as much as bicubic
ones.
"""

import threading

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.media.image.raster import Box

BORDER_PIXELS = 3  # A patch's outermost pixels lack the neighbours to be enlarged exactly, and never change.


class Texture:
    def __init__(self, canvas: Canvas) -> None:
        self._canvas_image = canvas.image
        self._scale = 2 // canvas.zoom  # A small face's canvas has been enlarged already.
        self._local = threading.local()  # Each thread pastes on a copy of its own.

    def with_patches(self, patches: list[tuple[Box, Image]]) -> Image:
        """Returns the texture with these boxes of the canvas replaced, until this thread's next call."""
        if not hasattr(self._local, "image"):
            self._local.image = self._enlarge(self._canvas_image.copy())
            self._local.pasted = {}
        inner = slice(BORDER_PIXELS, -BORDER_PIXELS)
        for box, patch in patches:
            if self._local.pasted.get(box) is patch:
                continue
            self._local.pasted[box] = patch
            target = Box(*np.multiply(box, self._scale)).of(self._local.image)
            target[inner, inner] = self._enlarge(patch)[inner, inner]
        return self._local.image

    def from_canvas(self, points: AnyFloats) -> AnyFloats:
        """Converts the canvas's coordinates to the texture's."""
        return (points + 0.5) * self._scale - 0.5

    def _enlarge(self, image: Image) -> Image:
        if self._scale == 1:
            return image
        return cv2.resize(image, None, fx=self._scale, fy=self._scale, interpolation=cv2.INTER_CUBIC)
