"""Draws a live portrait's frames one by one, but their small parts a few frames ahead.

Those parts cost little more for several frames than for one. A part that was drawn from a forecast is shown
only if its motion turns out as forecast, so a wrong forecast wastes time and never changes the picture.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.portrait.renderer import PortraitRenderer
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.motion.motion import Motion

T = TypeVar("T")

TOLERANCE = 5e-4  # Motion that differs by less than this, in centimetres or radians, looks the same.


class _PartCache(Generic[T]):
    """Keeps one part of the frames that were last drawn together."""

    def __init__(self, draw: Callable[[Motion], Sequence[T]]) -> None:
        self._draw = draw
        self._inputs: Floats | None = None
        self._drawn: Sequence[T] = []

    def first(self, motion: Motion, arrays: list[Floats]) -> T:
        """Returns the part on the motion's first frame, given the arrays that the part depends on."""
        inputs = np.column_stack(arrays)  # [frames, values]
        if self._inputs is not None:
            differences = np.abs(self._inputs - inputs[0]).max(1)
            if differences.min() < TOLERANCE:
                return self._drawn[int(differences.argmin())]
        if (inputs == inputs[0]).all():
            motion, inputs = motion[:1], inputs[:1]
        self._inputs, self._drawn = inputs, self._draw(motion)
        return self._drawn[0]


class LiveRenderer:
    """The head and the lower face are kept apart, because the head's motion is known before the lips' is."""

    def __init__(self, renderer: PortraitRenderer) -> None:
        self._heads = _PartCache(renderer.head_tasks)
        self._lower_faces = _PartCache(lambda motion: list(renderer.draw_lower_faces(motion)))

    def __call__(self, motion: Motion) -> list[Layer]:
        """Returns the layers of the motion's first frame. Its other frames are a forecast."""
        arrays = motion.arrays()
        lips = [arrays.pop(name) for name in motion.lips.arrays("lips.")]
        make_layers = self._heads.first(motion, list(arrays.values()))
        expression = motion.expression.jaw_drop_cm, motion.expression.weights
        return make_layers(self._lower_faces.first(motion, [*lips, *expression]))
