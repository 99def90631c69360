"""The lower face of a canvas, in any shape of the lips."""

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.creases import Creases
from talkface.pipelines.engines.lite.mouth.interior import Interior
from talkface.pipelines.engines.lite.mouth.lips import LipShapes
from talkface.pipelines.engines.lite.mouth.opening import Opening
from talkface.pipelines.engines.lite.mouth.region import CROP, MouthRegion, crop
from talkface.pipelines.faces.landmarks import UPPER_LIP
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.runtime.inference.networks import Network

OPENING_MARGIN_CM = 0.35  # rows this far from the opening are redrawn
TEETH_HINT = 0.7  # told of the teeth at less than full strength, the denoiser leaves no bright fringe


def pure_noise(seed: int) -> Floats:
    """What the denoiser takes its one step from, the same on every frame. The last channel is its level."""
    noise = np.random.default_rng(seed).standard_normal((1, 4, *CROP[::-1]), np.float32)
    noise[:, 3] = 1
    return noise


class LowerFace:
    def __init__(self, canvas: Canvas) -> None:
        self.mouth, self._pixels_per_cm = MouthRegion(canvas), canvas.pixels_per_cm
        self.box = self.mouth.warp.box
        self._lips = LipShapes(canvas, self.mouth.points)
        self._creases = Creases(canvas, self.mouth, self._lips.rest[UPPER_LIP], self._lips.relaxed_cm)
        self._interior = Interior(canvas, self.mouth, self._lips.rest)

    def draw(self, motion: Motion, denoiser: Network, noise: Floats) -> tuple[Image, Floats]:
        """`self.box` of the canvas on each frame, and the meshes [frames, 468, 2] that it shows."""
        mouth, shapes = self.mouth, self._lips.shapes(motion.lips, motion.expression.jaw_drop_cm)
        warps, opening = mouth.warp(shapes), Opening.of(shapes, mouth.axes[0])
        self._creases.shade(warps, motion.lips)
        band = opening.rows(mouth.axes[1], OPENING_MARGIN_CM * self._pixels_per_cm)
        interior = self._interior.draw(opening, motion.lips, band)
        teeth = np.zeros((len(shapes), *mouth.box.size[::-1], 1), np.uint8)
        teeth[:, band] = interior[..., 3:]
        layout = mouth.layout(shapes, crop(teeth)[:, 0] * TEETH_HINT)
        drawn = denoiser(crop(mouth.within(warps))[:, :3], layout, noise, mouth.palette[None])
        mouth.paint(warps, opening, drawn, interior, band)
        return warps, shapes
