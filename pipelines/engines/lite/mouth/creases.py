"""Shades the creases that speech makes beside the nose, on the cheeks and on the chin.

A warp moves skin but does not change its light. Two small maps, which training/creases fits by linear
regression on real speakers, give the change in log light for each centimetre of the lips' gap and width.
A third shows that the lips have come forward, which their outline alone does not, and a fourth shows the
fold under a smiling cheek.
"""

from functools import cache

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.expressions import added_smile_share
from talkface.pipelines.engines.lite.mouth.lips import LipRig, smile_shown
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.engines.lite.mouth.thin_plate import border_fade
from talkface.pipelines.faces.landmarks import UPPER_LIP
from talkface.pipelines.media.image.raster import resize_frames, sample, stack_frames
from talkface.pipelines.motion.motion import Lips
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

# These describe the bundled maps.
PATH = BUNDLED_MODELS / "lite/creases.npy"
PIXELS_PER_CM = 4
SIZE = (49, 41)  # Width and height, in pixels.
ORIGIN = (24, 20)  # This pixel is the middle of the closed lips.

GRID_SIZE = (48, 48)  # The light is computed at this size and then enlarged.
FADE_GRID_POINTS = (1, 5)  # The shading fades in between these distances from the grid's border.
STRENGTH = 1.5  # The maps are amplified because they average many faces, whose creases blur each other.
# Protruding lips catch the light, and shade what is under and beside them. Each row is a Gaussian spot: its
# centre's distances across and down from the lips, its two spreads, and its change in log light.
PROTRUSION_SPOTS = (
    (0, 0.9, 1.1, 0.4, 0.13),
    (0, -0.7, 1.1, 0.45, 0.08),
    (0, 2.05, 1.4, 0.45, -0.22),
    (2.3, 0.4, 0.6, 0.9, -0.1),
)
# A smile's fold runs from the nose around the mouth's corner. These are its distances down and across.
FOLD_CM = ([-3.2, -2.4, -1.5, -0.6, 0.3, 1.3], [1.75, 2.3, 3.05, 3.6, 3.8, 3.6])
FOLD_FADE_CM = (-3.3, -2.3, -0.6, 1.3)  # It fades in and then out between these distances down.
# Each band is a distance outwards from the fold, a spread, and a change in log light. The cheek bulges.
FOLD_BANDS = ((0.05, 0.3, -0.12), (0.4, 0.5, -0.05), (1.4, 0.7, 0.05))
UNIT_GAIN = 128  # Gains are held in eight bits, and this level stands for 1.


@cache
def _load_maps() -> Floats:
    """Returns [height, width, 2]: the map for the lips' gap, and the one for their width."""
    return np.load(PATH)


def _smile_fold(grid_cm: AnyFloats) -> AnyFloats:
    """Returns the change in log light that a full smile makes at points [..., 2] around the lips."""
    across_cm, down_cm = np.abs(grid_cm[..., 0]), grid_cm[..., 1]
    outwards_cm = across_cm - np.interp(down_cm, *FOLD_CM)
    bands = sum(change * np.exp(-np.square((outwards_cm - at) / spread)) for at, spread, change in FOLD_BANDS)
    return bands * np.interp(down_cm, FOLD_FADE_CM, [0, 1, 1, 0])


class Creases:
    """The maps, fitted to one canvas."""

    def __init__(self, canvas: Canvas, mouth: MouthRegion, rig: LipRig) -> None:
        self._narrowing_cm, self._widening_cm = rig.narrowing_cm, rig.widening_cm
        lip_centre = rig.rest_mesh[UPPER_LIP]
        self._gamma = np.r_[mouth.shadow_gamma, 0].astype(np.float32)  # The zero leaves alpha unchanged.
        foreshortening = canvas.rotation.diagonal()[:2]
        grid_cm = (mouth.warp.box.grid(GRID_SIZE) - lip_centre) / (canvas.pixels_per_cm * foreshortening)
        maps = sample(_load_maps(), *np.moveaxis(grid_cm * PIXELS_PER_CM + ORIGIN, -1, 0))
        across_cm, down_cm = np.abs(grid_cm[..., 0]), grid_cm[..., 1]
        protrusion = sum(
            change * np.exp(-np.square((across_cm - x) / x_spread) - np.square((down_cm - y) / y_spread))
            for x, y, x_spread, y_spread, change in PROTRUSION_SPOTS
        )
        maps = np.dstack([STRENGTH * maps, protrusion, added_smile_share(canvas) * _smile_fold(grid_cm)])
        self._maps = (maps * border_fade(GRID_SIZE, *FADE_GRID_POINTS)).astype(np.float32)

    def shade(self, warps: Image, lips: Lips, expression_weights: Floats) -> None:
        """Relights the warped lower faces [frames, height, width, 4] in place."""
        width_cm = lips.width_cm + expression_weights @ self._widening_cm - self._narrowing_cm
        amounts = lips.gap_cm, width_cm, lips.protrusion, smile_shown(lips, expression_weights)
        log_gains = self._maps @ np.stack(amounts, dtype=np.float32)
        gains = UNIT_GAIN * np.exp(log_gains.transpose(2, 0, 1)[..., None] * self._gamma)
        gains = resize_frames((gains + 0.5).clip(0, 255).astype(np.uint8), (warps.shape[2], warps.shape[1]))
        cv2.multiply(stack_frames(warps), stack_frames(gains), stack_frames(warps), 1 / UNIT_GAIN)
