"""Computes one video's conditioning, and the guided prediction for each of its windows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from talkface.pipelines.engines.vexpress.audio import AudioFeatures, frame_windows
from talkface.pipelines.engines.vexpress.models.unet import Conditioning
from talkface.pipelines.engines.vexpress.sampling import Preset

if TYPE_CHECKING:
    from talkface.pipelines.arrays import AnyFloats, Image
    from talkface.pipelines.engines.vexpress.description import VExpressOptions
    from talkface.pipelines.engines.vexpress.networks import Networks
    from talkface.pipelines.speech.recording import Speech


class Predictor:
    """Predicts a window's velocity. It keeps a window's conditioning only from its first step to its last."""

    def __init__(
        self,
        networks: Networks,
        canvas: Image,
        keypoints: AnyFloats,
        speech: Speech | None,
        options: VExpressOptions,
    ) -> None:
        self.networks, self.keypoints, self.options = networks, keypoints, options
        self.size = canvas.shape[1], canvas.shape[0]
        self.preset = Preset.named(options.preset, options.steps)
        self.scheduler = self.preset.scheduler()
        latent = networks.vae.encode(canvas)
        self.caches = networks.cache_reference(latent, options.reference_weight, options.audio_weight)
        self.audio = AudioFeatures(networks.wav2vec2, speech)
        self.tokens: dict[range, Tensor] = {}
        self.features: dict[range, Tensor] = {}
        self.deep: dict[range, list[Tensor]] = {}

    def __call__(self, latents: Tensor, window: range, step: int) -> Tensor:
        preset, guidance = self.preset, self.options.guidance
        guides: list[Conditioning | None] = [self._guide(window, keep=step + 1 < preset.steps)]
        if guidance > 1 and step < preset.guided_share * preset.steps:
            guides.append(None)
        branches = list(zip(guides, self.deep.pop(window, [None, None])))
        results = self.networks.predict(latents, int(self.scheduler.timesteps[step]), self.caches, branches)
        if (step + 1) % preset.refresh_every and step + 1 < preset.steps:
            self.deep[window] = [deep for _, deep in results]
        guided, *unguided = (velocity.float() for velocity, _ in results)
        return torch.lerp(unguided[0], guided, guidance) if unguided else guided

    def _guide(self, window: range, keep: bool) -> Conditioning:
        tokens, features = self.tokens.pop(window, None), self.features.pop(window, None)
        if tokens is None:
            rows = frame_windows(self.audio, window, len(self.keypoints), self.options.audio_padding)
            tokens = self.networks.projection(rows)
        if features is None:
            features = self.networks.guider(self.keypoints[list(window)], self.size)
        if keep:
            self.tokens[window] = tokens
            if not self.options.low_memory:  # These are large, and quick to compute again.
                self.features[window] = features
        return Conditioning(features, tokens)
