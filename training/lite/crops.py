"""Training pairs for the mouth: one frame warped to another's lips, beside that other frame."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas, make_canvas
from talkface.pipelines.engines.lite.jaw import NOSE
from talkface.pipelines.engines.lite.mouth import Mouth
from talkface.pipelines.engines.lite.raster import Box, blur
from talkface.pipelines.engines.lite.teeth import toothiness
from talkface.pipelines.faces.geometry import similarity, transform

STILL = [*NOSE, 33, 133, 263, 362, 6, 168]


class Reference:
    """A frame that stands in for the portrait."""

    def __init__(self, frame: Image, mesh: Floats) -> None:
        self.canvas: Canvas = make_canvas(cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA), mesh, Box.around(mesh))
        self.mouth = Mouth(self.canvas)
        self.sharpness = float(np.clip((self.canvas.unit / self.canvas.zoom - 7) / 11, 0, 1))

    def align(self, frame: Image, mesh: Floats) -> tuple[Floats, Floats, Floats]:
        """Another frame laid over this one: its mesh [478, 2], its crop, and the teeth in that."""
        matrix = similarity(mesh[STILL, :2], self.canvas.mesh[STILL, :2])
        size = self.mouth.box.right, self.mouth.box.bottom
        laid = cv2.warpAffine(frame, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        crop = self.mouth.crop(self.mouth.box.of(laid))
        return transform(mesh[:, :2], matrix), crop, blur(toothiness(crop, self.mouth.palette), 0.6)

    def pair(self, frame: Image, mesh: Floats) -> Floats:
        """[14, height, width]: the warp, the layout and the real picture."""
        points, real, teeth = self.align(frame, mesh)
        warp = self.mouth.crop(self.mouth.within(self.mouth.warp(points[None])[0]))
        layout = self.mouth.layout(points, teeth, self.sharpness)
        return np.concatenate([warp.transpose(2, 0, 1), layout, real.transpose(2, 0, 1)]).astype(np.float16)
