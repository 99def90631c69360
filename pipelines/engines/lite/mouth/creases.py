"""The light that speech changes around the mouth: the creases beside the nose, the cheeks and the chin."""

from functools import cache

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.media.image.raster import resize_frames, sample, stack_frames
from talkface.pipelines.motion.motion import Lips
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

PATH = BUNDLED_MODELS / "lite/creases.npy"
# The maps' scale and size, and the place in them of the middle of the shut lips.
PIXELS_PER_CM, SIZE, ORIGIN = 4, (49, 41), (24, 20)
GRID = (48, 48)  # the light is worked out at this size and enlarged
STRENGTH = 1.5  # the maps are a mean of many faces, whose creases blur each other
UNCHANGED = 128  # the level of a gain of 1


@cache
def _maps() -> Floats:
    """[height, width, 2]: the change in the log of the light, for a centimetre of the lips' gap and width."""
    return np.load(PATH)


class Creases:
    def __init__(self, canvas: Canvas, mouth: MouthRegion, middle: Floats, relaxed_cm: float) -> None:
        """`relaxed_cm` is how much narrower the resting mouth is than the portrait's."""
        self._warmth = np.r_[mouth.warmth, 0].astype(np.float32)
        cm = (mouth.warp.box.grid(GRID) - middle) / (canvas.pixels_per_cm * canvas.rotation.diagonal()[:2])
        across, down = (smoothstep(np.minimum(np.arange(n), np.arange(n)[::-1]), 1, 5) for n in GRID)
        maps = sample(_maps(), *np.moveaxis(cm * PIXELS_PER_CM + ORIGIN, -1, 0))
        self._maps, self._relaxed_cm = (
            (STRENGTH * maps * (down[:, None] * across)[..., None]).astype(np.float32),
            relaxed_cm,
        )

    def shade(self, warps: Image, lips: Lips) -> None:
        """Relights RGBA lower faces, in place."""
        logs = self._maps @ np.stack([lips.gap_cm, lips.width_cm - self._relaxed_cm], dtype=np.float32)
        gains = UNCHANGED * np.exp(logs.transpose(2, 0, 1)[..., None] * self._warmth)
        gains = resize_frames((gains + 0.5).clip(0, 255).astype(np.uint8), (warps.shape[2], warps.shape[1]))
        cv2.multiply(stack_frames(warps), stack_frames(gains), stack_frames(warps), 1 / UNCHANGED)
