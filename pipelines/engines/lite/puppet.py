"""A portrait, taken apart so that it can be posed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.eyes import Eye
from talkface.pipelines.engines.lite.head import Head
from talkface.pipelines.engines.lite.lips import Lips
from talkface.pipelines.engines.lite.mouth import CROP, Mouth, crop
from talkface.pipelines.engines.lite.opening import Opening
from talkface.pipelines.engines.lite.teeth import Teeth
from talkface.pipelines.runtime.networks import Network

WINDOW_PIXELS = 750_000  # of the mouth, in all the frames of a window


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
        # Frames to draw at once. Many keep threads from queueing for the interpreter, and few save memory.
        self.window = int(np.clip(WINDOW_PIXELS / np.prod(self._mouth.box.size), 8, 24))
        # One step from pure noise, the same on every frame; the last channel is its level.
        self._noise = np.random.default_rng(seed).standard_normal((1, 4, *CROP[::-1]), np.float32)
        self._noise[:, 3] = 1

    def draw(self, controls: Floats, poses: Floats) -> list[Callable[[], Image]]:
        """Draws a window's mouths and eyes. Each result makes a whole frame, which is large, when called.

        Windows and frames share nothing, so threads can work on several at once.
        """
        mouth = self._mouth
        shapes = self._lips.shapes(controls)
        warps, opening = mouth.warp(shapes), Opening.of(shapes, mouth.axes[0])
        band = opening.rows(mouth.axes[1], 0.35 * self._head.canvas.unit)
        teeth = self._teeth.layer(opening, controls, band)
        cover = np.zeros((len(shapes), *mouth.box.size[::-1], 1), np.uint8)
        cover[:, band] = teeth[..., 3:]
        # Told of them at less than full strength, it leaves no bright fringe around the layer.
        layout = mouth.layout(shapes, crop(cover)[:, 0] * 0.7)
        drawn = self._denoiser(crop(mouth.within(warps))[:, :3], layout, self._noise, mouth.palette[None])
        mouth.paint(warps, opening, layout, drawn, teeth, band)
        patches = [(mouth.warp.box, warps), *((eye.box, eye.draw(poses)) for eye in self._eyes)]
        return [
            partial(self._head.frame, [(box, patch[index]) for box, patch in patches], *sources)
            for index, sources in enumerate(zip(*self._head.sources(poses)))
        ]
