"""The vexpress engine, which crops the portrait, denoises, decodes, and pastes the result back."""

from __future__ import annotations

import gc
import logging
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from talkface.pipelines.engines.protocols import Layer, RenderInput
from talkface.pipelines.engines.vexpress.capacity import has_little_memory, is_out_of_memory
from talkface.pipelines.engines.vexpress.deflicker import deflicker
from talkface.pipelines.engines.vexpress.description import DESCRIPTION, VExpressOptions
from talkface.pipelines.engines.vexpress.framing import RenderRegion
from talkface.pipelines.engines.vexpress.networks import LoadConfig, Networks
from talkface.pipelines.engines.vexpress.prediction import Predictor
from talkface.pipelines.engines.vexpress.sampling import Noise, denoise, plan_windows
from talkface.pipelines.engines.vexpress.transfers import to_device, to_host
from talkface.pipelines.errors import DeviceError
from talkface.pipelines.motion.driving.retarget import retarget
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.devices import choose_device
from talkface.pipelines.runtime.models import locate

if TYPE_CHECKING:
    from talkface.pipelines.arrays import AnyFloats, Image
    from talkface.pipelines.context import Context
    from talkface.pipelines.faces.portrait import Portrait
    from talkface.pipelines.options.base import Device

log = logging.getLogger(__name__)


def load(device: Device, models: Path | None) -> VExpress:
    for name in DESCRIPTION.models:
        locate(name, models)
    return _shared_engine(choose_device(device), models)


@lru_cache(1)
def _shared_engine(device: str, models: Path | None) -> VExpress:
    """Caches the engine by its resolved device, so that "auto" and "cuda" share one set of networks."""
    return VExpress(device, models)


@dataclass(frozen=True, eq=False)
class VExpressPortrait:
    """A portrait to render. All that the networks compute from it depends on options, so none is cached."""

    engine: VExpress
    portrait: Portrait

    def render(self, render_input: RenderInput, context: Context) -> Generator[list[Layer]]:
        return self.engine.render(self.portrait, render_input, context)


class VExpress:
    def __init__(self, device: str, models: Path | None) -> None:
        self.device, self.models = device, models
        self._networks: Networks | None = None
        self._too_large = set[tuple[object, ...]]()  # These kinds of render have run out of memory.

    def networks(self, setup: LoadConfig) -> Networks:
        if self._networks is None or self._networks.setup != setup:
            self._unload()  # Two sets of networks may not fit together.
            self._networks = Networks(self.models, setup)
        return self._networks

    def _unload(self) -> None:
        if self._networks:
            self._networks = None
            gc.collect()  # A render that raised may still hold them in a reference cycle.
            torch.cuda.empty_cache()  # This frees the memory for other processes on the GPU.

    def prepare_portrait(self, portrait: Portrait) -> VExpressPortrait:
        return VExpressPortrait(self, portrait)

    @torch.no_grad()
    def render(
        self, portrait: Portrait, render_input: RenderInput, context: Context
    ) -> Generator[list[Layer]]:
        options = VExpressOptions.pick(render_input.options)
        framing = RenderRegion(
            portrait.image, portrait.face.box if options.framing == "face" else None, options.resolution
        )

        def frames(options: VExpressOptions) -> Iterator[Image]:
            networks = self.networks(LoadConfig.of(self.device, options, render_input.fast_start))
            segments = self.latents(portrait, framing, render_input, options, context)
            decoded = (networks.decode(batch) for segment in segments for batch in segment.split(4))
            return to_host(deflicker(networks.ops, decoded))

        yielded = 0
        for attempt in self._attempts(framing, options):
            try:
                for frame in islice(frames(attempt), yielded, None):
                    yield [Layer(framing.restore(frame))]
                    yielded += 1
                return
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            self._unload()  # The exception holds the render's tensors until its handler has ended.
        raise DeviceError(
            "The GPU ran out of memory, even in low-memory mode. Try a smaller window or resolution, "
            "or stop other programs that use the GPU."
        )

    def _attempts(self, framing: RenderRegion, options: VExpressOptions) -> Iterator[VExpressOptions]:
        """Yields the options to render with. The caller asks for the next when one runs out of memory."""
        kind = framing.canvas.shape, options.window, options.preset, options.precision
        if not options.low_memory:
            if has_little_memory(self.device) or kind in self._too_large:
                log.warning("The GPU has little memory for this video, so it is rendered in low-memory mode.")
            else:
                yield options
                log.warning("The GPU ran out of memory, so the video is begun again in low-memory mode.")
                self._too_large.add(kind)
        yield options.model_copy(update={"low_memory": True})

    def latents(
        self,
        portrait: Portrait,
        framing: RenderRegion,
        render_input: RenderInput,
        options: VExpressOptions,
        context: Context,
    ) -> Iterator[Tensor]:
        """Yields the denoised latents [n, h, w, 4] in order."""
        frames, (height, width, _) = render_input.frames, framing.canvas.shape
        networks = self.networks(LoadConfig.of(self.device, options, render_input.fast_start))
        keypoints = _keypoints(portrait, framing, render_input)
        predictor = Predictor(networks, framing.canvas, keypoints, render_input.speech, options)
        windows = plan_windows(frames, options.window, options.overlap, options.stride)
        noise = Noise(render_input.seed, frames, height // 8, width // 8)
        done, total, running = 0, len(windows) * predictor.preset.steps, None
        context.report(Stage.RENDERING, 0, frames)

        def predict(latents: Tensor, window: range, step: int) -> Tensor:
            nonlocal done, running
            velocity = predictor(latents, window, step)
            # Staying one step ahead keeps the GPU busy, and still lets a job be cancelled quickly.
            if self.device == "cuda":
                previous, running = running, torch.cuda.current_stream().record_event()
                if previous:
                    previous.synchronize()
            done += 1
            context.report(Stage.RENDERING, frames * done / total, frames)
            return velocity

        return denoise(
            lambda count: to_device(noise.take(count), self.device), windows, predictor.scheduler, predict
        )


def _keypoints(portrait: Portrait, framing: RenderRegion, render_input: RenderInput) -> AnyFloats:
    """Returns the keypoints [frames, 3, 2] in the canvas's pixels."""
    portrait_points, track = portrait.face.keypoints[:3], render_input.track
    if track is None:
        return np.broadcast_to(framing.to_canvas(portrait_points), (render_input.frames, 3, 2))
    if track.size is None and render_input.retarget == "no_retarget":
        return track.keypoints  # A bare array is already in the canvas's pixels.
    return framing.to_canvas(retarget(track, portrait_points, portrait.size, render_input.retarget))
