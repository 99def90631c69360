"""What every engine does: it prepares a subject once, and then renders performances of it as layers."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from talkface.pipelines.arrays import Floats, Image
    from talkface.pipelines.faces.portrait import Portrait
    from talkface.pipelines.limits import Limits
    from talkface.pipelines.media.video.yuv import Frame
    from talkface.pipelines.motion.motion import Motion
    from talkface.pipelines.motion.track import Track
    from talkface.pipelines.progress import OnProgress
    from talkface.pipelines.speech.recording import Speech
    from talkface.pipelines.tracking.footage import Footage

    # From one frame's motion, and of footage its number and picture there.
    DrawFrame = Callable[[Motion, tuple[int, Frame] | None], list["Layer"]]


class Layer(NamedTuple):
    image: Frame  # RGBA whose colour is already multiplied by its alpha; or RGB or YUV, which are opaque
    left: int = 0  # its place, in the pixels of the subject's background
    top: int = 0


@dataclass(frozen=True, eq=False)
class Subject:
    """It never changes, and holds no seed, option or session, so any number of renders may share it."""

    background: Image | None  # what lies behind the layers; None if each frame's first layer is all of it


@dataclass(frozen=True, eq=False)
class RenderInput:
    """An engine draws the `motion`; or, as V-Express does, makes its own from the speech and the track."""

    frames: int
    seed: int
    motion: Iterable[Motion] = ()  # made as it is read, in chunks of any size
    speech: Speech | None = None
    track: Track | None = None  # an entry for each frame; not yet retargeted
    footage: Iterable[tuple[int, Frame]] = ()  # of a dub: each frame's number in the footage, and its picture


class Engine(Protocol):
    device: str  # what "auto" became: "cpu", "cuda" or "mps"

    def prepare(self, portrait: Portrait) -> Subject: ...

    def prepare_footage(self, footage: Footage, limits: Limits, on_progress: OnProgress) -> Subject:
        """Only if its description says so."""

    def to_arrays(self, subject: Any) -> dict[str, Floats]:
        """The slow part of what `prepare_footage` gave, which it takes again as the footage's `prepared`."""

    def render(
        self, subject: Any, performance: RenderInput, options: Any, on_progress: OnProgress
    ) -> Generator[list[Layer]]:
        """Each frame's layers, as they are made. `subject` and `options` are of this engine's own kinds."""

    def live(self, subject: Any, seed: int) -> DrawFrame:
        """One session's way to draw its frames, in order. Only if its description says so."""
