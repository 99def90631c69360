"""The denoising loop over overlapping windows.

The result is that of taking each step over the whole video in turn. But each step is a generator that feeds
the next, about a window behind it, so frames leave as they are finished and memory does not grow with length.
"""

import tomllib
from collections import deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

import torch
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler
from torch import Tensor

SCHEDULE = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "prediction_type": "v_prediction",
    "rescale_betas_zero_snr": True,
    "timestep_spacing": "trailing",
    "steps_offset": 1,
}

Predict = Callable[[Tensor, range, int], Tensor]  # a window's latents, its frames, the step -> its velocity


@dataclass(frozen=True)
class Preset:
    """An entry of configs/presets.toml."""

    solver: str
    steps: int
    guided_share: float
    refresh_every: int

    @classmethod
    def named(cls, name: str, steps: int | None = None) -> Self:
        entry = tomllib.loads((files("talkface.configs") / "presets.toml").read_text("utf-8"))[name]
        return cls(**entry | {"steps": steps or entry["steps"]})

    def scheduler(self) -> Any:
        ddim: Any = DDIMScheduler(**SCHEDULE, clip_sample=False)
        ddim.set_timesteps(self.steps)
        ddim.timesteps = ddim.timesteps[
            : self.steps
        ]  # for some counts, such as 61, rounding adds a step at -1
        if self.solver == "ddim":
            return ddim
        # diffusers keeps the first noise level finite, which this solver needs at zero terminal SNR.
        multistep: Any = DPMSolverMultistepScheduler(**SCHEDULE, algorithm_type=self.solver)
        multistep.set_timesteps(timesteps=ddim.timesteps.tolist())
        return multistep


def plan_windows(frames: int, size: int, overlap: int, stride: int = 1) -> list[range]:
    """Windows in order of their first frame. The last ends at the last frame, and a short clip has one."""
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
        # Draws of a multiple of 16 numbers continue one stream, so each channel only needs its place in it.
        self.shape, self.channels = (h, w), [torch.Generator().manual_seed(seed)]
        for _ in range(3):
            generator = self.channels[-1].clone_state()
            for _ in range(frames):
                torch.randn(self.shape, generator=generator)
            self.channels.append(generator)

    def take(self, count: int) -> Tensor:
        """The next frames, [count, h, w, 4]."""
        return torch.stack([torch.randn(count, *self.shape, generator=g) for g in self.channels], dim=-1)


class Piece(NamedTuple):
    """The frames from one window's start to the next's."""

    latents: Tensor
    scheduler: Any  # its own, because a multistep solver remembers earlier steps


def denoise(
    noise: Callable[[int], Tensor], windows: list[range], scheduler: Any, predict: Predict
) -> Iterator[Tensor]:
    """Finished latents [n, h, w, 4], in order."""
    edges = sorted({window.start for window in windows} | {max(window.stop for window in windows)})
    pieces: Iterator[Piece] = (Piece(noise(b - a), deepcopy(scheduler)) for a, b in pairwise(edges))
    for step in range(len(scheduler.timesteps)):
        pieces = _step(pieces, windows, step, predict)
    return (piece.latents for piece in pieces)


def _step(pieces: Iterator[Piece], windows: list[range], step: int, predict: Predict) -> Iterator[Piece]:
    held = deque[Piece]()
    sums = None  # of each held frame: its windows' predictions, and in a fifth channel their number
    for start, together in groupby(windows, key=lambda window: window.start):
        for window in together:
            while sums is None or len(sums) < window.stop - start:
                held.append(next(pieces))
                zeros = held[-1].latents.new_zeros(*held[-1].latents.shape[:-1], 5)
                sums = zeros if sums is None else torch.cat([sums, zeros])
            frames = slice(0, window.stop - start, window.step)
            sums[frames, ..., :4] += predict(
                torch.cat([piece.latents for piece in held])[frames], window, step
            )
            sums[frames, ..., 4] += 1
        assert sums is not None
        latents, scheduler = held.popleft()  # no later window reaches back to these frames
        done, sums = sums[: len(latents)], sums[len(latents) :]
        velocity = done[..., :4] / done[..., 4:]
        yield Piece(scheduler.step(velocity, scheduler.timesteps[step], latents).prev_sample, scheduler)
