"""Renders a prepared portrait in two steps, both of which can run on any thread.

The small parts (the lower face, forehead, eyes and the head's coarse warp) are drawn for a whole window
of frames at once. Full-size layers take far more memory, so each frame's are made by a task that runs when
they are needed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines.lite.mouth.lower_face import initial_noise
from talkface.pipelines.engines.lite.portrait.prepared import PortraitParts
from talkface.pipelines.engines.lite.portrait.texture import Texture
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.runtime.inference.networks import Network

# A long window keeps threads from waiting for the interpreter's lock, and a short one saves memory.
WINDOW_PIXELS = 750_000  # This is the budget for the mouth's box, summed over a window's frames.
WINDOW_FRAMES_RANGE = (8, 24)
MIN_WINDOWS = 4  # Even a short video should keep several threads busy.


class PortraitRenderer:
    """Holds what belongs to one render: the denoiser's noise and each thread's texture."""

    def __init__(self, parts: PortraitParts, denoiser: Network, seed: int) -> None:
        self._parts, self._denoiser = parts, denoiser
        self._texture = Texture(parts.head.canvas)
        self._noise = initial_noise(seed)
        self._last_lower_faces: tuple[bytes, Image] | None = None  # The bytes are the motion that they show.

    def window_frames(self, total_frames: int) -> int:
        """Returns how many frames to draw at once, in a video of this length."""
        affordable = WINDOW_PIXELS / np.prod(self._parts.lower_face.mouth.box.size)
        return int(np.clip(min(affordable, total_frames / MIN_WINDOWS), *WINDOW_FRAMES_RANGE))

    def frame_tasks(self, motion: Motion) -> list[Callable[[], list[Layer]]]:
        """Draws the small parts of a window, and returns a task for each frame that makes its layers."""
        return list(map(partial, self.head_tasks(motion), self.draw_lower_faces(motion)))

    def head_tasks(self, motion: Motion) -> list[Callable[[Image], list[Layer]]]:
        """Draws all of a window but the lower face, which each frame's task is given when it runs."""
        head, forehead = self._parts.head, self._parts.forehead
        patches: list[tuple[Box, Image | list[Image]]] = [
            (forehead.box, forehead.draw(motion.expression.weights))
        ]
        patches += [(eye.box, eye.draw(motion.eyes, motion.expression.weights)) for eye in self._parts.eyes]
        maps, occupied = head.sampling_maps(motion)
        maps = self._texture.from_canvas(maps)

        def make_layers(index: int, lower_face: Image) -> list[Layer]:
            upper_face = [(box, images[index]) for box, images in patches]
            texture = self._texture.with_patches([(self._parts.lower_face.box, lower_face), *upper_face])
            return [Layer(head.background), *head.layers(texture, maps[index], occupied[index])]

        return [partial(make_layers, index) for index in range(len(motion))]

    def draw_lower_faces(self, motion: Motion) -> Image:
        """Reuses the last window's if they would be the same, as they are while a speaker is silent."""
        inputs = *motion.lips.arrays().values(), motion.expression.jaw_drop_cm, motion.expression.weights
        # Adding zero turns -0.0, which has other bytes, into 0.0.
        key, last = (np.column_stack(inputs) + 0).tobytes(), self._last_lower_faces
        if last is None or last[0] != key:
            last = key, self._parts.lower_face.draw(motion, self._denoiser, self._noise)[0]
            self._last_lower_faces = last
        return last[1]
