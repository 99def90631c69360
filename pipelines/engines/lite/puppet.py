"""A portrait, taken apart so that it can be posed."""

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.eyes import Eye
from talkface.pipelines.engines.lite.head import Head
from talkface.pipelines.engines.lite.lips import TEETH, Lips
from talkface.pipelines.engines.lite.mouth import CROP, Mouth, crop
from talkface.pipelines.engines.lite.opening import Opening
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
        warps, opening = mouth.warp(shapes), Opening.of(shapes, mouth.axes[0])
        teeth = self._teeth.layer(opening, controls[:, TEETH])
        # Told of them at less than full strength, it leaves no bright fringe around the layer.
        layout = mouth.layout(shapes, crop(teeth[..., 3:])[:, 0] * 0.7)
        drawn = self._denoiser(crop(mouth.within(warps))[:, :3], layout, self._noise, mouth.palette[None])
        mouth.paint(warps, opening, layout, drawn, teeth)
        patches = [(mouth.warp.box, warps), *((eye.box, eye.draw(poses)) for eye in self._eyes)]

        image, frames = self._head.canvas.image.copy(), []
        for index, sources in enumerate(self._head.sources(poses)):
            for box, patch in patches:
                box.of(image)[:] = patch[index]
            frames.append(self._head.frame(image, sources))
        return frames
