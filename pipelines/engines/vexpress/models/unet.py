"""Defines the reference net and the denoiser. Both are Stable Diffusion 1.5's UNet, with new transformers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.blocks import (
    AttentionCache,
    MotionModule,
    ReferenceTransformer,
    ResnetBlock,
    Transformer,
    upsampler,
)
from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops


class UNetLayer(NamedTuple):
    """One layer of the UNet: a resnet, and optionally a transformer, a motion module and a resampler."""

    block: str
    number: int
    has_attention: bool
    has_motion: bool = True
    resamples: bool = False

    @property
    def costly(self) -> bool:
        """Whether compute outweighs memory traffic here, as it does at the two middle resolutions."""
        return self.block.endswith(("1", "2"))

    def part(self, w: Weights, kind: str) -> Weights:
        return w / f"{self.block}.{kind}.{self.number}"


DOWN = [UNetLayer(f"down_blocks.{b}", i, b < 3, resamples=b < 3 and i == 1) for b, i in np.ndindex(4, 2)]
MIDDLE = [UNetLayer("mid_block", 0, True), UNetLayer("mid_block", 1, False, has_motion=False)]
UP = [UNetLayer(f"up_blocks.{b}", i, b > 0, resamples=b < 3 and i == 2) for b, i in np.ndindex(4, 3)]
LAYERS = DOWN + MIDDLE + UP


class UNet:
    """The convolutions and skip connections that both networks have."""

    def __init__(self, w: Weights) -> None:
        self.conv_in = w.layer("conv_in")
        self.time = w.linear("time_embedding.linear_1"), w.linear("time_embedding.linear_2")
        half = len(self.conv_in.bias) // 2
        self.frequencies = 10000 ** (-torch.arange(half, device=w.device) / half)
        self.down = {
            layer: w.layer(f"{layer.block}.downsamplers.0.conv") for layer in DOWN if layer.resamples
        }
        self.up = {layer: upsampler(w / f"{layer.block}.upsamplers.0") for layer in UP if layer.resamples}

    def resnet(self, layer: UNetLayer) -> ResnetBlock:
        raise NotImplementedError

    def embed(self, timestep: Tensor) -> Tensor:
        angles = timestep * self.frequencies
        waves = torch.cat([angles.cos(), angles.sin()]).to(self.conv_in.bias.dtype)
        return F.silu(F.linear(F.silu(F.linear(waves, *self.time[0])), *self.time[1]))

    def run_layers(
        self,
        ops: Ops,
        layers: list[UNetLayer],
        x: Tensor,
        skips: list[Tensor],
        time: Tensor,
        attend: Callable[[UNetLayer, Tensor], Tensor],
    ) -> Tensor:
        """Runs `layers`, which add to `skips` on the way down and use them on the way up."""
        for layer in layers:
            x = attend(layer, self.resnet(layer)(ops, x, time, skips.pop() if layer in UP else None))
            if layer in DOWN:
                skips.append(x)
            if layer in self.down:
                x = ops.conv(x, self.down[layer], stride=2)
                skips.append(x)
            if layer in self.up:
                x = ops.upsample(x, self.up[layer])
        return x


class ReferenceNet(UNet):
    """Encodes the portrait. It runs only once, so each layer is loaded only while it runs."""

    def __init__(self, w: Weights) -> None:
        super().__init__(w)
        self.weights = w

    def resnet(self, layer: UNetLayer) -> ResnetBlock:
        return ResnetBlock(layer.part(self.weights, "resnets"))

    def __call__(self, latent: Tensor) -> list[Tensor]:
        """Returns each transformer's feature bank, for the portrait's latent [1, h, w, 4]."""
        ops, banks = Ops(), list[Tensor]()

        def attend(layer: UNetLayer, x: Tensor) -> Tensor:
            if not layer.has_attention:
                return x
            transformer = ReferenceTransformer(layer.part(self.weights, "attentions"), last=layer == UP[-1])
            return transformer(ops, x, banks)

        x = ops.conv(latent, self.conv_in)
        self.run_layers(ops, LAYERS, x, [x], self.embed(latent.new_zeros(())), attend)
        return banks


class Conditioning(NamedTuple):
    """The conditioning of a window's frames, which only the guided branch sees."""

    keypoints: Tensor  # These are features, [frames, h, w, width].
    tokens: Tensor  # These are audio tokens, [frames, 5, 768].


class Denoiser(UNet):
    def __init__(self, w: Weights) -> None:
        super().__init__(w)
        self.resnets = {layer: ResnetBlock(layer.part(w, "resnets"), costly=layer.costly) for layer in LAYERS}
        self.transformers = {
            layer: Transformer(layer.part(w, "attentions")) for layer in LAYERS if layer.has_attention
        }
        self.motions = {
            layer: MotionModule(layer.part(w, "motion_modules")) for layer in LAYERS if layer.has_motion
        }
        self.norm_out, self.conv_out = w.layer("conv_norm_out"), w.layer("conv_out")

    def resnet(self, layer: UNetLayer) -> ResnetBlock:
        return self.resnets[layer]

    def cache_reference(
        self, banks: list[Tensor], reference_weight: float, audio_weight: float
    ) -> list[AttentionCache]:
        pairs = zip(self.transformers.values(), banks, strict=True)
        return [block.cache_reference(bank, reference_weight, audio_weight) for block, bank in pairs]

    def __call__(
        self,
        ops: Ops,
        latents: Tensor,
        timestep: Tensor,
        caches: list[AttentionCache],
        guide: Conditioning | None,
        deep: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Returns one branch's prediction for `latents` [frames, h, w, 4], and its last layer's input.

        Given those `deep` features from an earlier step, only the last layer runs.
        """
        by_layer = dict(zip(self.transformers, caches, strict=True))

        def attend(layer: UNetLayer, x: Tensor) -> Tensor:
            if layer.has_attention:
                x = self.transformers[layer](ops, x, by_layer[layer], guide.tokens if guide else None)
            return self.motions[layer](ops, x) if layer.has_motion else x

        time = self.embed(timestep)
        x = ops.conv(latents, self.conv_in, add=guide.keypoints if guide else None)
        skips = [x]
        if deep is None:
            deep = self.run_layers(ops, LAYERS[:-1], x, skips, time, attend)
        x = self.run_layers(ops, LAYERS[-1:], deep, skips, time, attend)
        return ops.conv(ops.group_norm(x, self.norm_out, 1e-5, True), self.conv_out), deep
