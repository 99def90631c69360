"""Aligns the frames of a clip on one of them, which stands in for a portrait.

The mouth denoiser, the creases and the lip modes are all trained on frames that are aligned like this.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas, make_canvas
from talkface.pipelines.engines.lite.mouth.colours import teeth_probability
from talkface.pipelines.engines.lite.mouth.region import MouthRegion, crop
from talkface.pipelines.faces.geometry import fit_similarity, transform
from talkface.pipelines.faces.landmarks import RIGID_POINTS
from talkface.pipelines.media.image.raster import Box, blur


class ReferenceFrame:
    """Holds a frame that stands in for the portrait."""

    def __init__(self, frame: Image, mesh: Floats) -> None:
        self.canvas: Canvas = make_canvas(cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA), mesh, Box.around(mesh))
        self.mouth = MouthRegion(self.canvas)
        self.sharpness = float(np.clip((self.canvas.pixels_per_cm / self.canvas.zoom - 7) / 11, 0, 1))

    def align_frame(self, frame: Image, mesh: Floats, box: Box) -> tuple[Floats, Image]:
        """Aligns another frame on this one's eyes and nose.

        It returns that frame's mesh [478, 2] and its pixels in `box`.
        """
        matrix = fit_similarity(mesh[RIGID_POINTS, :2], self.canvas.mesh[RIGID_POINTS, :2])
        points = transform(mesh[:, :2], matrix)
        matrix[:, 2] -= box[:2]
        return points, cv2.warpAffine(frame, matrix, box.size, borderMode=cv2.BORDER_REPLICATE)

    def align(self, frames: list[Image], meshes: Floats) -> tuple[Floats, Floats, Floats]:
        """Aligns other frames on this one, and returns their meshes [frames, 478, 2], crops and layouts."""
        points, boxes = zip(*(self.align_frame(*each, self.mouth.box) for each in zip(frames, meshes)))
        crops = crop(np.stack(boxes))
        teeth = [
            blur(teeth_probability(picture, self.mouth.palette), 0.6)
            for picture in crops.transpose(0, 2, 3, 1)
        ]
        return np.stack(points), crops, self.mouth.layout(np.stack(points), np.stack(teeth), self.sharpness)
