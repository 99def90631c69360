"""The reference net and the denoiser: both are Stable Diffusion 1.5's UNet, with their own transformers."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.blocks import (
    Memory,
    Motion,
    ReferenceTransformer,
    Resnet,
    Transformer,
    upsampler,
)
from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops


class Stage(NamedTuple):
    """One layer of the UNet: a resnet, then what it has of a transformer, a motion module and a resampler."""

    block: str
    number: int
    attends: bool
    moves: bool = True
    resamples: bool = False

    @property
    def costly(self) -> bool:
        """At the two middle sizes, multiplying outweighs reading the activations and the weights."""
        return self.block.endswith(("1", "2"))

    def part(self, w: Weights, kind: str) -> Weights:
        return w / f"{self.block}.{kind}.{self.number}"


DOWN = [Stage(f"down_blocks.{b}", i, b < 3, resamples=b < 3 and i == 1) for b in range(4) for i in range(2)]
MIDDLE = [Stage("mid_block", 0, True), Stage("mid_block", 1, False, moves=False)]
UP = [Stage(f"up_blocks.{b}", i, b > 0, resamples=b < 3 and i == 2) for b in range(4) for i in range(3)]
STAGES = DOWN + MIDDLE + UP


class UNet:
    """The convolutions, and the walk down and up through them."""

    def __init__(self, w: Weights) -> None:
        self.conv_in = w.layer("conv_in")
        self.time = w.linear("time_embedding.linear_1"), w.linear("time_embedding.linear_2")
        half = len(self.conv_in.bias) // 2
        self.frequencies = 10000 ** (-torch.arange(half, device=w.device) / half)
        self.down = {s: w.layer(f"{s.block}.downsamplers.0.conv") for s in DOWN if s.resamples}
        self.up = {s: upsampler(w / f"{s.block}.upsamplers.0") for s in UP if s.resamples}

    def resnet(self, stage: Stage) -> Resnet:
        raise NotImplementedError

    def embed(self, timestep: Tensor) -> Tensor:
        angles = timestep * self.frequencies
        waves = torch.cat([angles.cos(), angles.sin()]).to(self.conv_in.bias.dtype)
        return F.silu(F.linear(F.silu(F.linear(waves, *self.time[0])), *self.time[1]))

    def walk(
        self,
        ops: Ops,
        stages: list[Stage],
        x: Tensor,
        skips: list[Tensor],
        time: Tensor,
        mix: Callable[[Stage, Tensor], Tensor],
    ) -> Tensor:
        """Runs `stages`, which add to `skips` on the way down and use them on the way up."""
        for stage in stages:
            x = mix(stage, self.resnet(stage)(ops, x, time, skips.pop() if stage in UP else None))
            if stage in DOWN:
                skips.append(x)
            if stage in self.down:
                x = ops.conv(x, self.down[stage], stride=2)
                skips.append(x)
            if stage in self.up:
                x = ops.upsample(x, self.up[stage])
        return x


class ReferenceNet(UNet):
    """It runs once for a portrait, so each stage is loaded only while it runs."""

    def __init__(self, w: Weights) -> None:
        super().__init__(w)
        self.weights = w

    def resnet(self, stage: Stage) -> Resnet:
        return Resnet(stage.part(self.weights, "resnets"))

    def __call__(self, latent: Tensor) -> list[Tensor]:
        """The bank of each transformer, for the portrait's latent [1, h, w, 4]."""
        ops, banks = Ops(), list[Tensor]()

        def mix(stage: Stage, x: Tensor) -> Tensor:
            if not stage.attends:
                return x
            return ReferenceTransformer(stage.part(self.weights, "attentions"), stage == UP[-1])(
                ops, x, banks
            )

        x = ops.conv(latent, self.conv_in)
        self.walk(ops, STAGES, x, [x], self.embed(latent.new_zeros(())), mix)
        return banks


class Guide(NamedTuple):
    """What the guided branch knows of a window's frames."""

    keypoints: Tensor  # features, [frames, h, w, width]
    tokens: Tensor  # audio, [frames, 5, 768]


class Denoiser(UNet):
    def __init__(self, w: Weights) -> None:
        super().__init__(w)
        self.resnets = {s: Resnet(s.part(w, "resnets"), costly=s.costly) for s in STAGES}
        self.transformers = {s: Transformer(s.part(w, "attentions")) for s in STAGES if s.attends}
        self.motions = {s: Motion(s.part(w, "motion_modules")) for s in STAGES if s.moves}
        self.norm_out, self.conv_out = w.layer("conv_norm_out"), w.layer("conv_out")

    def resnet(self, stage: Stage) -> Resnet:
        return self.resnets[stage]

    def remember(self, banks: list[Tensor], reference_weight: float, audio_weight: float) -> list[Memory]:
        pairs = zip(self.transformers.values(), banks, strict=True)
        return [block.remember(bank, reference_weight, audio_weight) for block, bank in pairs]

    def __call__(
        self,
        ops: Ops,
        latents: Tensor,
        timestep: Tensor,
        memories: list[Memory],
        guide: Guide | None,
        deep: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """One branch's prediction for `latents` [frames, h, w, 4], and what enters its last stage.

        Given those `deep` features from an earlier step, only the last stage runs.
        """
        memory = dict(zip(self.transformers, memories, strict=True))

        def mix(stage: Stage, x: Tensor) -> Tensor:
            if stage.attends:
                x = self.transformers[stage](ops, x, memory[stage], guide.tokens if guide else None)
            return self.motions[stage](ops, x) if stage.moves else x

        time = self.embed(timestep)
        x = ops.conv(latents, self.conv_in, add=guide.keypoints if guide else None)
        skips = [x]
        if deep is None:
            deep = self.walk(ops, STAGES[:-1], x, skips, time, mix)
        x = self.walk(ops, STAGES[-1:], deep, skips, time, mix)
        return ops.conv(ops.group_norm(x, self.norm_out, 1e-5, True), self.conv_out), deep
