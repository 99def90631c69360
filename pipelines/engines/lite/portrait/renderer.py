"""One render of a puppet: its noise, and its threads' scratch space."""

from collections.abc import Callable
from functools import partial

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.mouth.lower_face import pure_noise
from talkface.pipelines.engines.lite.portrait.prepared import PortraitParts
from talkface.pipelines.engines.lite.portrait.texture import Texture
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.runtime.inference.networks import Network

# A long window keeps threads from queueing for the interpreter, and a short one saves memory.
WINDOW_PIXELS = 750_000  # of the mouth, in all of a window's frames
WINDOW_FRAMES = (8, 24)  # the least and the most
MIN_WINDOWS = 4  # so that a short video, too, keeps several threads busy


class PortraitRenderer:
    def __init__(self, puppet: PortraitParts, denoiser: Network, seed: int) -> None:
        self._puppet, self._denoiser, self._texture = puppet, denoiser, Texture(puppet.canvas)
        self._noise = pure_noise(seed)

    def window_frames(self, frames: int) -> int:
        """For a video of so many."""
        affordable = WINDOW_PIXELS / np.prod(self._puppet.lower_face.mouth.box.size)
        return int(np.clip(min(affordable, frames / MIN_WINDOWS), *WINDOW_FRAMES))

    def draw(self, motion: Motion) -> list[Callable[[], list[Layer]]]:
        """Draws a window's mouths and eyes. Each result makes a frame's layers, which are large, when called.

        Windows and frames share nothing, so threads can work on several at once.
        """
        puppet = self._puppet
        lower_faces, _ = puppet.lower_face.draw(motion, self._denoiser, self._noise)
        patches = [(puppet.lower_face.box, lower_faces)]
        patches += [(eye.box, eye.draw(motion.eyes)) for eye in puppet.eyes]
        sources, seen = puppet.head.sources(motion)
        sources = self._texture.place(sources)
        return [
            partial(
                self._layers, [(box, patch[frame]) for box, patch in patches], sources[frame], seen[frame]
            )
            for frame in range(len(motion))
        ]

    def _layers(self, patches: list[tuple[Box, Image]], sources: Floats, seen: Image) -> list[Layer]:
        head = self._puppet.head
        return [Layer(head.background), *head.layers(self._texture.with_patches(patches), sources, seen)]
