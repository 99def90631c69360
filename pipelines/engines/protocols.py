"""The interfaces that an engine implements: one for portraits, one for dubs, and one for live sessions.

An engine prepares a subject once. A prepared subject never changes and holds no seed, option or session, so
any number of renders can share it. Each frame is rendered as a list of layers, the first of which covers the
whole frame.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np

    from talkface.pipelines.arrays import Doubles, Floats, Image
    from talkface.pipelines.context import Context
    from talkface.pipelines.faces.face import Face
    from talkface.pipelines.faces.portrait import Portrait
    from talkface.pipelines.media.video.yuv import Frame
    from talkface.pipelines.motion.motion import Lips, Motion
    from talkface.pipelines.motion.track import Track
    from talkface.pipelines.options.base import OptionSet, Retarget
    from talkface.pipelines.speech.recording import Speech
    from talkface.pipelines.tracking.footage import Footage


class Layer(NamedTuple):
    """A picture and the position of its top left corner in the frame."""

    image: Frame  # RGBA with premultiplied alpha, or RGB or YUV, which are opaque.
    left: int = 0
    top: int = 0


@dataclass(frozen=True, eq=False)
class RenderInput:
    """What an engine is given to render one video of a portrait."""

    frames: int
    seed: int
    options: OptionSet  # These are the engine's own, of the class that its description names.
    motion: Iterable[Motion] = ()  # This comes in chunks of any size, if the description asks for it.
    # An engine that makes its own motion, as V-Express does, works from the rest.
    speech: Speech | None = None
    track: Track | None = None  # It has an entry for each frame, and has not been retargeted.
    retarget: Retarget | None = None
    fast_start: bool = False


class PreparedPortrait(Protocol):
    def render(self, render_input: RenderInput, context: Context) -> Generator[list[Layer]]:
        """Yields each frame's layers as they are made."""


class PortraitEngine(Protocol):
    device: str  # This is "cpu", "cuda" or "mps", and never "auto".

    def prepare_portrait(self, portrait: Portrait) -> PreparedPortrait: ...


class FootageReader(Protocol):
    """Gives an engine the pixels that it asks for, so that the engine opens no file and runs no detector."""

    def read(self, indices: Sequence[int]) -> Generator[Frame]:
        """Yields the frames with these indices, which must be in rising order."""

    def predict_lips(self, times: Doubles) -> Lips:
        """Returns the lip model's output for the footage's own sound, which is at rest if there is none."""

    def fit_mesh(self, image: Image, near: Face) -> Face | None:
        """Returns the face at a known position with its whole mesh, which the first pass does not keep."""


class PreparedFootage(Protocol):
    def render(
        self,
        frames: Iterable[tuple[int, Frame]],
        motion: Iterable[Motion],
        strengths: Floats,
        context: Context,
    ) -> Generator[list[Layer]]:
        """Yields the layers of each of `frames`, which comes with its index in the footage.

        Each frame has a strength, from 0, which leaves it exactly as filmed, to 1, which replaces the speech.
        """

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Returns what was slow to prepare. The engine gets it back as the footage's `prepared`."""


class DubEngine(Protocol):
    device: str

    def prepare_footage(self, footage: Footage, reader: FootageReader) -> PreparedFootage: ...


class LivePortrait(Protocol):
    def start_session(self, seed: int) -> Callable[[Motion], list[Layer]]:
        """Returns a function that draws a motion's first frame. Any others are a forecast, to draw ahead."""


class LiveFootage(Protocol):
    def start_session(self) -> Callable[[int, Frame, Motion], list[Layer]]:
        """Returns a function that dubs one session's frames in order, given each one's index and motion."""


class LiveEngine(Protocol):
    """An engine that is quick enough to draw each frame as its motion arrives."""

    def prepare_portrait(self, portrait: Portrait) -> LivePortrait: ...

    def prepare_footage(self, footage: Footage, reader: FootageReader) -> LiveFootage: ...
