"""Defines wav2vec2-base, up to its last hidden state. Importing transformers for it would take seconds."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.ops import Ops, Params

WIDTH = 768
HEADS = 12
LAYERS = 12
FIRST_TAPS = 10  # The first convolution spans so many samples.
FIRST_STRIDE = 5  # It advances by so many samples. Six convolutions of stride 2 follow.
POSITION_GROUPS = 16
EPS = 1e-5
# This maps the names in the published file, and in what transformers saves today, to the ones used here.
KEY_RENAMES = {
    "wav2vec2.": "",
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


class Wav2Vec2:
    def __init__(self, folder: Path, device: str) -> None:
        root = Weights.read([folder / "model.safetensors"], device, torch.float32, Ops()).renamed(KEY_RENAMES)
        self.device, w = device, root / "feature_extractor.conv_layers"
        self.first, *self.others = (w.keep(w[f"{i}.conv.weight"]) for i in range(7))
        self.first_norm, w = w.layer("0.layer_norm"), root / "feature_projection"
        self.projection_norm, self.projection = w.layer("layer_norm"), w.layer("projection")
        w = root / "encoder.pos_conv_embed.conv"
        direction = w["weight_v"] / w["weight_v"].norm(dim=(0, 1), keepdim=True)
        self.positions = Params(w["weight_g"] * direction, w.keep(w["bias"]))
        self.norm = root.layer("encoder.layer_norm")
        self.layers = [EncoderLayer(root / f"encoder.layers.{i}") for i in range(LAYERS)]

    def first_layer(self, wave: Tensor) -> Tensor:
        """Maps a waveform [1, samples] to the first convolution's output [512, n], before its norm."""
        return F.conv1d(wave, self.first, stride=FIRST_STRIDE)

    def extract(self, normal: Tensor) -> Tensor:
        """Maps the first layer's output, with each channel standardised, to features [rows, 768]."""
        x = F.gelu(normal.mul_(self.first_norm.weight[:, None]).add_(self.first_norm.bias[:, None]))
        for weight in self.others:
            x = F.gelu(F.conv1d(x, weight, stride=2))
        return F.linear(_normalised(x.T, self.projection_norm), *self.projection)

    def encode(self, x: Tensor) -> Tensor:
        """Runs the transformer over features [rows, 768]."""
        reach = self.positions.weight.shape[2] // 2
        positions = F.conv1d(x.T, *self.positions, padding=reach, groups=POSITION_GROUPS).T[: len(x)]
        x = _normalised(x + F.gelu(positions), self.norm)
        for layer in self.layers:
            x = layer(x)
        return x


class EncoderLayer:
    def __init__(self, w: Weights) -> None:
        *self.qkv, self.out = (w.layer(f"attention.{part}_proj") for part in ("q", "k", "v", "out"))
        self.widen, self.narrow = (w.layer(f"feed_forward.{n}_dense") for n in ("intermediate", "output"))
        self.norm, self.final_norm = w.layer("layer_norm"), w.layer("final_layer_norm")

    def __call__(self, x: Tensor) -> Tensor:
        q, k, v = (F.linear(x, *layer)[None, None] for layer in self.qkv)
        x = _normalised(x + F.linear(Ops().attention(q, k, v, HEADS)[0, 0], *self.out), self.norm)
        return _normalised(x + F.linear(F.gelu(F.linear(x, *self.widen)), *self.narrow), self.final_norm)


def _normalised(x: Tensor, norm: Params) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], *norm, EPS)
