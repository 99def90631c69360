"""A portrait, taken apart so that it can be posed."""

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.eyes import Eye
from talkface.pipelines.engines.lite.head import Head
from talkface.pipelines.engines.lite.lips import TEETH, Lips
from talkface.pipelines.engines.lite.mouth import CROP, Mouth
from talkface.pipelines.engines.lite.raster import resize
from talkface.pipelines.engines.lite.teeth import Teeth
from talkface.pipelines.runtime.networks import Network


class Puppet:
    def __init__(
        self, portrait: Image, mesh: Floats, modes: Floats, denoiser: Network, seed: int, still: bool
    ) -> None:
        self._head = Head(portrait, mesh, still)
        canvas = self._head.canvas
        self._mouth = Mouth(canvas)
        self._lips = Lips(canvas, self._mouth.points, modes)
        self._teeth = Teeth(canvas, self._mouth, self._lips.rest)
        self._eyes = [] if still else [Eye(canvas, side) for side in (0, 1)]
        self._denoiser = denoiser
        # One step from pure noise, the same on every frame; the last channel is its level.
        self._noise = np.random.default_rng(seed).standard_normal((1, 4, *CROP[::-1]), np.float32)
        self._noise[:, 3] = 1

    def render(self, controls: Floats, poses: Floats) -> list[Image]:
        """A window of frames. Windows share nothing, so threads can render several at once."""
        mouth = self._mouth
        shapes = np.stack([self._lips.shape(row) for row in controls])
        warps = mouth.warp(shapes)
        teeth = [self._teeth.layer(shape, row[TEETH]) for shape, row in zip(shapes, controls)]
        crops = np.stack([mouth.crop(mouth.within(warp)).transpose(2, 0, 1) for warp in warps])
        layouts = np.stack(
            [mouth.layout(s, resize(t, CROP)[..., 3] / np.float32(255)) for s, t in zip(shapes, teeth)]
        )
        drawn = self._denoiser(crops, layouts, self._noise, mouth.palette[None])

        image, frames = self._head.canvas.image.copy(), []
        for index, pose in enumerate(poses):
            mouth.paint(shapes[index], warps[index], drawn[index], teeth[index], image)
            for eye in self._eyes:
                eye.draw(pose, image)
            frames.append(self._head.frame(image, pose))
        return frames
