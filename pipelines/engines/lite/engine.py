"""Implements the engine protocols for the lite engine, and spreads each render over the CPU's cores.

Work that depends on earlier frames, such as retrieving a dub's mouths, runs in order on the caller's thread.
The rest becomes one independent task for each frame. A live session runs the same tasks one at a time.
"""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from operator import call

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.engines.lite.dub import serialization
from talkface.pipelines.engines.lite.dub.prepared import FootageParts, analyze_footage
from talkface.pipelines.engines.lite.dub.renderer import dub_frame
from talkface.pipelines.engines.lite.dub.retrieval import MouthRetriever
from talkface.pipelines.engines.lite.live_renderer import LiveRenderer
from talkface.pipelines.engines.lite.portrait.prepared import PortraitParts, split_portrait
from talkface.pipelines.engines.lite.portrait.renderer import PortraitRenderer
from talkface.pipelines.engines.protocols import FootageReader, Layer, RenderInput
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.motion import Motion, in_windows
from talkface.pipelines.options.base import Device
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.devices import choose_device
from talkface.pipelines.runtime.inference.networks import Network, NetworkDefinition, load_network
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from talkface.pipelines.runtime.prefetch import map_ahead
from talkface.pipelines.tracking.footage import Footage

MOUTH_DENOISER = NetworkDefinition(
    f"{__package__}.mouth.denoiser", BUNDLED_MODELS / "lite/mouth_denoiser.safetensors", cuda_graphs=True
)
MAX_THREADS = 8  # More threads would only wait for the interpreter's lock.
MEMORY_BUDGET_BYTES = 600e6  # All of a render's threads share this.
PORTRAITS_PER_THREAD = 9  # A thread's texture and queued frames take this many times the portrait's bytes.
FRAMES_AHEAD_PER_THREAD = 2  # Rendering runs this far ahead of the consumer.


@dataclass(frozen=True)
class LitePortrait:
    """A prepared portrait, which can be rendered to a video or drive a live session."""

    parts: PortraitParts
    denoiser: Network

    def render(self, render_input: RenderInput, context: Context) -> Generator[list[Layer]]:
        bytes_per_thread = PORTRAITS_PER_THREAD * self.parts.head.background.nbytes
        threads = max(1, min(usable_cpus(), MAX_THREADS, int(MEMORY_BUDGET_BYTES / bytes_per_thread)))
        renderer = PortraitRenderer(self.parts, self.denoiser, render_input.seed)
        windows = in_windows(render_input.motion, renderer.window_frames(render_input.frames))
        with ThreadPoolExecutor(threads) as pool:
            tasks = chain.from_iterable(map_ahead(pool, renderer.frame_tasks, windows, threads // 2 + 1))
            yield from _run_in_order(tasks, pool, threads, render_input.frames, context)

    def start_session(self, seed: int) -> Callable[[Motion], list[Layer]]:
        return LiveRenderer(PortraitRenderer(self.parts, self.denoiser, seed))


@dataclass(frozen=True)
class LiteFootage:
    """Prepared footage, which can be dubbed to a video or drive a live session."""

    parts: FootageParts

    def render(
        self,
        frames: Iterable[tuple[int, Frame]],
        motion: Iterable[Motion],
        strengths: Floats,
        context: Context,
    ) -> Generator[list[Layer]]:
        threads, retrieve = min(usable_cpus(), MAX_THREADS), MouthRetriever(self.parts)
        tasks = (
            partial(dub_frame, self.parts.bank, image, retrieve(index, frame_motion.lips, strength))
            for (index, image), frame_motion, strength in zip(frames, in_windows(motion, 1), strengths)
        )
        with ThreadPoolExecutor(threads) as pool:
            yield from _run_in_order(tasks, pool, threads, len(strengths), context)

    def start_session(self) -> Callable[[int, Frame, Motion], list[Layer]]:
        retrieve = MouthRetriever(self.parts)
        return lambda index, image, motion: dub_frame(self.parts.bank, image, retrieve(index, motion.lips))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return serialization.to_arrays(self.parts.bank)


class LiteEngine:
    """Prepares portraits and footage. Only the mouth denoiser runs on `device`."""

    def __init__(self, device: str) -> None:
        self.device = device
        self._denoiser = load_network(MOUTH_DENOISER, device, threads=1)

    def prepare_portrait(self, portrait: Portrait) -> LitePortrait:
        assert portrait.face.mesh is not None
        parts = split_portrait(portrait.foreground, portrait.face.mesh, portrait.can_blink)
        return LitePortrait(parts, self._denoiser)

    def prepare_footage(self, footage: Footage, reader: FootageReader) -> LiteFootage:
        return LiteFootage(analyze_footage(footage, reader, self._denoiser))


@lru_cache(2)  # One process may use both the CPU and a GPU.
def load(device: Device) -> LiteEngine:
    return LiteEngine(choose_device(device))


def _run_in_order(
    tasks: Iterable[Callable[[], list[Layer]]],
    pool: ThreadPoolExecutor,
    threads: int,
    total: int,
    context: Context,
) -> Generator[list[Layer]]:
    """Runs the task of each frame on the pool, and reports progress as their layers are yielded."""
    for done, layers in enumerate(map_ahead(pool, call, tasks, FRAMES_AHEAD_PER_THREAD * threads)):
        context.report(Stage.RENDERING, done, total)
        yield layers
    context.report(Stage.RENDERING, total, total)
