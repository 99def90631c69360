"""Loads the denoiser, and renders windows of frames on every core."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.dub import serialization
from talkface.pipelines.engines.lite.dub.prepared import FootageParts, analyze_footage
from talkface.pipelines.engines.lite.dub.renderer import dub_frame
from talkface.pipelines.engines.lite.dub.retrieval import MouthRetriever
from talkface.pipelines.engines.lite.portrait.prepared import PortraitParts, split_portrait
from talkface.pipelines.engines.lite.portrait.renderer import PortraitRenderer
from talkface.pipelines.engines.protocols import Layer, RenderInput
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.motion import Motion, in_windows
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.devices import choose_device
from talkface.pipelines.runtime.inference.networks import NetworkDefinition, load_network
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from talkface.pipelines.runtime.prefetch import map_ahead
from talkface.pipelines.tracking.footage import Footage

if TYPE_CHECKING:
    from talkface.pipelines.engines.protocols import DrawFrame

MOUTH = NetworkDefinition(
    f"{__package__}.mouth.denoiser", BUNDLED_MODELS / "lite/mouth_denoiser.safetensors", few_shapes=True
)
MAX_THREADS = 8  # more only queue for the interpreter's lock
BUDGET_BYTES = 600e6  # for all the threads
PORTRAITS_PER_THREAD = 9  # what its texture and the frames that it is ahead take, in the portrait's bytes
FRAMES_AHEAD_PER_THREAD = 2


class LiteEngine:
    def __init__(self, device: str) -> None:
        self.device = device
        self._denoiser = load_network(MOUTH, device, threads=1)

    def prepare(self, portrait: Portrait) -> PortraitParts:
        assert portrait.face.mesh is not None
        return split_portrait(portrait.foreground, portrait.face.mesh, portrait.can_blink)

    def prepare_footage(self, footage: Footage, limits: Limits, on_progress: OnProgress) -> FootageParts:
        return analyze_footage(footage, self._denoiser, limits, on_progress)

    def to_arrays(self, subject: FootageParts) -> dict[str, Floats]:
        return serialization.to_arrays(subject.mouths)

    def render(
        self,
        subject: PortraitParts | FootageParts,
        performance: RenderInput,
        options: Any,
        on_progress: OnProgress,
    ) -> Generator[list[Layer]]:
        threads = _threads(subject)
        with ThreadPoolExecutor(threads) as pool:
            frames = self._frames(subject, performance, pool, threads)
            for done, layers in enumerate(
                map_ahead(pool, _finish, frames, FRAMES_AHEAD_PER_THREAD * threads)
            ):
                on_progress(Progress(Stage.RENDERING, done, performance.frames))
                yield layers
            on_progress(Progress(Stage.RENDERING, performance.frames, performance.frames))

    def _frames(
        self,
        subject: PortraitParts | FootageParts,
        performance: RenderInput,
        pool: ThreadPoolExecutor,
        threads: int,
    ) -> Iterator[Callable[[], list[Layer]]]:
        """What is left to do for each frame."""
        if isinstance(subject, FootageParts):
            choose = MouthRetriever(subject)
            for (frame, image), motion in zip(performance.footage, in_windows(performance.motion, 1)):
                yield partial(dub_frame, subject, image, choose(frame, motion.lips))
        else:
            painter = PortraitRenderer(subject, self._denoiser, performance.seed)
            window_frames = painter.window_frames(performance.frames)
            windows = in_windows(performance.motion, window_frames)
            yield from chain.from_iterable(map_ahead(pool, painter.draw, windows, threads // 2 + 1))

    def live(self, subject: PortraitParts | FootageParts, seed: int) -> "DrawFrame":
        if isinstance(subject, PortraitParts):
            painter = PortraitRenderer(subject, self._denoiser, seed)
            return lambda motion, _: painter.draw(motion)[0]()
        choose = MouthRetriever(subject)

        def draw(motion: Motion, shown: tuple[int, Frame] | None) -> list[Layer]:
            assert shown
            frame, image = shown
            return dub_frame(subject, image, choose(frame, motion.lips))

        return draw


def _threads(subject: PortraitParts | FootageParts) -> int:
    threads = min(usable_cpus(), MAX_THREADS)
    if subject.background is None:
        return threads
    return max(1, min(threads, int(BUDGET_BYTES / PORTRAITS_PER_THREAD / subject.background.nbytes)))


def _finish(frame: Callable[[], list[Layer]]) -> list[Layer]:
    return frame()


def load(device: str, models: Path | None) -> LiteEngine:
    return LiteEngine(choose_device(device))
