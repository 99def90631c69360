"""Draws the lower face of a canvas for a window of lip motion.

1. `lips` turns the lip model's controls into a target mesh for each frame.
2. `jaw` warps the canvas's pixels to that mesh.
3. `creases` shades the cheeks and chin.
4. `interior` draws the teeth and tongue, from `anatomy` and from the portrait's own `teeth`.
5. `denoiser` predicts the light around the lips and their wet rim.
6. `region` composites those three over the warp.
"""

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.creases import Creases
from talkface.pipelines.engines.lite.mouth.interior import MouthInterior
from talkface.pipelines.engines.lite.mouth.lips import LipRig, articulate
from talkface.pipelines.engines.lite.mouth.opening import MouthOpening
from talkface.pipelines.engines.lite.mouth.region import CROP_SIZE, MouthRegion, crop
from talkface.pipelines.motion.motion import HAPPY, Motion
from talkface.pipelines.runtime.inference.networks import Network

OPENING_MARGIN_CM = 0.35  # The interior and the rim are drawn on the rows within this of the opening.
TEETH_MASK_STRENGTH = 0.7  # With a mask at full strength, the denoiser leaves a bright fringe.


def initial_noise(seed: int) -> Floats:
    """Returns the noise from which the denoiser takes its one step, which all frames share."""
    noise = np.random.default_rng(seed).standard_normal((1, 4, *CROP_SIZE[::-1]), np.float32)
    noise[:, 3] = 1  # The last channel is the noise level.
    return noise


class LowerFace:
    """The lower face of one canvas, which lies inside `box`. Threads may share it."""

    def __init__(self, canvas: Canvas) -> None:
        self.mouth = MouthRegion(canvas)
        self.box = self.mouth.warp.box
        self._opening_margin = OPENING_MARGIN_CM * canvas.pixels_per_cm
        self._rig = LipRig(canvas, self.mouth.points)
        self._creases = Creases(canvas, self.mouth, self._rig)
        self._interior = MouthInterior(canvas, self.mouth, self._rig.rest_mesh)

    def draw(self, motion: Motion, denoiser: Network, noise: Floats) -> tuple[Image, Floats]:
        """Returns the box on each frame [frames, height, width, 4], and the meshes [frames, 468, 2] shown."""
        mouth = self.mouth
        lips = articulate(motion.lips)
        meshes = self._rig.pose(lips, motion.expression)
        warps = mouth.warp(meshes, unsmiling=np.delete(motion.expression.weights, HAPPY, 1).sum(1))
        self._creases.shade(warps, lips, motion.expression.weights)
        opening = MouthOpening.from_meshes(meshes, mouth.x)
        rows = opening.rows(mouth.y, self._opening_margin)
        interior = self._interior.draw(opening, lips, rows)
        teeth = np.zeros((len(meshes), *mouth.box.size[::-1], 1), np.uint8)
        teeth[:, rows] = interior[..., 3:]
        layout = mouth.layout(meshes, crop(teeth)[:, 0] * TEETH_MASK_STRENGTH)
        denoised = denoiser(crop(mouth.view_of(warps))[:, :3], layout, noise, mouth.palette[None])
        mouth.composite(warps, opening, denoised, interior, rows)
        return warps, meshes
