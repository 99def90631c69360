"""The denoising loop over overlapping windows.

The result is that of taking each step over the whole video in turn. But each step is a generator that feeds
the next, about a window behind it, so frames leave as they are finished and memory does not grow with length.
"""

import tomllib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor

from talkface.pipelines.engines.vexpress.scheduler import Scheduler

# This takes a window's latents, its frames and the step, and returns its velocity.
Predict = Callable[[Tensor, range, int], Tensor]


@dataclass(frozen=True)
class Preset:
    """An entry of configs/presets.toml."""

    solver: str
    steps: int
    guided_share: float  # Classifier-free guidance is used for this fraction of the steps.
    refresh_every: int  # Deep features are recomputed at this interval of steps, and reused between.

    @classmethod
    def named(cls, name: str, steps: int | None = None) -> Self:
        entry = tomllib.loads((files("talkface.configs") / "presets.toml").read_text("utf-8"))[name]
        return cls(**entry | {"steps": steps or entry["steps"]})

    def scheduler(self) -> Scheduler:
        return Scheduler(self.solver, self.steps)


def plan_windows(frames: int, size: int, overlap: int, stride: int = 1) -> list[range]:
    """Returns windows in order of their first frame. The last ends at the last frame of the clip."""
    windows = [] if frames > size else [range(frames)]
    for gap in (2**level for level in range(stride)):
        span = (size - 1) * gap + 1
        if span <= frames and frames > size:
            starts = [*range(0, frames - span, size * gap - overlap), frames - span]
            windows += [range(start, start + span, gap) for start in starts]
    return sorted(dict.fromkeys(windows), key=lambda window: window.start)


class Noise:
    """`torch.randn(1, 4, frames, h, w)` from a seeded CPU generator, read a few frames at a time."""

    def __init__(self, seed: int, frames: int, h: int, w: int) -> None:
        # Draws of a multiple of 16 numbers continue one stream, so each channel only needs its offset in it.
        self.shape, self.channels = (h, w), [torch.Generator().manual_seed(seed)]
        for _ in range(3):
            generator = self.channels[-1].clone_state()
            for _ in range(frames):
                torch.randn(self.shape, generator=generator)
            self.channels.append(generator)

    def take(self, count: int) -> Tensor:
        """Returns the noise [count, h, w, 4] of the next frames."""
        return torch.stack([torch.randn(count, *self.shape, generator=g) for g in self.channels], dim=-1)


class Segment(NamedTuple):
    """The frames from one window's start to the next's."""

    latents: Tensor
    estimate: Tensor | None = None  # A multistep solver reuses this estimate of the clean latents.


def denoise(
    noise: Callable[[int], Tensor], windows: list[range], scheduler: Scheduler, predict: Predict
) -> Iterator[Tensor]:
    """Yields the finished latents [n, h, w, 4] in order."""
    edges = sorted({window.start for window in windows} | {max(window.stop for window in windows)})
    segments: Iterator[Segment] = (Segment(noise(b - a)) for a, b in pairwise(edges))
    for step in range(len(scheduler.timesteps)):
        segments = _step(segments, windows, scheduler, step, predict)
    return (segment.latents for segment in segments)


def _step(
    segments: Iterator[Segment], windows: list[range], scheduler: Scheduler, step: int, predict: Predict
) -> Iterator[Segment]:
    """Takes one denoising step over the whole video, and averages the predictions of overlapping windows."""
    pending = deque[Segment]()
    # For each pending frame, this sums its windows' predictions, and counts them in a fifth channel.
    sums = None
    for start, group in groupby(windows, key=lambda window: window.start):
        for window in group:
            while sums is None or len(sums) < window.stop - start:
                pending.append(next(segments))
                zeros = pending[-1].latents.new_zeros(*pending[-1].latents.shape[:-1], 5)
                sums = zeros if sums is None else torch.cat([sums, zeros])
            frames = slice(0, window.stop - start, window.step)
            window_latents = torch.cat([segment.latents for segment in pending])[frames]
            sums[frames, ..., :4] += predict(window_latents, window, step)
            sums[frames, ..., 4] += 1
        assert sums is not None
        latents, estimate = pending.popleft()  # No later window reaches back to these frames.
        done, sums = sums[: len(latents)], sums[len(latents) :]
        velocity = done[..., :4] / done[..., 4:]
        yield Segment(*scheduler.step(step, latents, velocity, estimate))
