"""The canvas at twice the portrait's size: bilinear samples of it are sharp, at a third of bicubic's cost."""

import threading

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.media.image.raster import Box

RIM = 3  # a patch's outermost pixels lack the neighbours to be enlarged exactly, and never change


class Texture:
    def __init__(self, canvas: Canvas) -> None:
        self._canvas, self._scale = canvas.image, 2 // canvas.zoom
        self._own = threading.local()  # each thread pastes on a copy of its own

    def with_patches(self, patches: list[tuple[Box, Image]]) -> Image:
        """It lasts until this thread's next call."""
        if not hasattr(self._own, "image"):
            self._own.image = self._enlarged(self._canvas.copy())
        for box, patch in patches:
            target = Box(*np.multiply(box, self._scale)).of(self._own.image)
            target[RIM:-RIM, RIM:-RIM] = self._enlarged(patch)[RIM:-RIM, RIM:-RIM]
        return self._own.image

    def place(self, points: Floats) -> Floats:
        """From the canvas's pixels."""
        return (points + 0.5) * self._scale - 0.5

    def _enlarged(self, image: Image) -> Image:
        return (
            image if self._scale == 1 else cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        )
