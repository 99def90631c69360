"""Defines a small non-causal network of dilated convolutions, which runs on a speech model's features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 128


def stack_taps(x: Tensor, dilation: int = 1, stride: int = 1) -> Tensor:
    """Concatenates each step with its two neighbours, so that a linear layer acts as a convolution."""
    return torch.cat(
        [x[:, : -2 * dilation : stride], x[:, dilation:-dilation:stride], x[:, 2 * dilation :: stride]], 2
    )


class HeadBlock(nn.Module):
    """Implements a residual block with a dilated convolution that is centred on each step."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(self.norm(x), (0, 0, self.dilation, self.dilation))
        return x + self.mix(stack_taps(padded, self.dilation))


def make_head(features: int, dilations: tuple[int, ...], outputs: int) -> nn.Module:
    """Returns a network that maps [batch, steps, features] to [batch, steps, outputs]."""
    return nn.Sequential(nn.Linear(features, WIDTH), *map(HeadBlock, dilations), nn.Linear(WIDTH, outputs))


class FeatureNoise(NamedTuple):
    """Adds noise and dropout to features, which reduces overfitting."""

    shift: float  # Each channel gets a random offset with this deviation.
    channels_dropped: float
    steps_dropped: float

    def added_to(self, x: Tensor) -> Tensor:
        batch, steps, channels = x.shape
        shift = self.shift * torch.randn(batch, 1, channels)
        kept = (torch.rand(batch, 1, channels) > self.channels_dropped) / (1 - self.channels_dropped)
        return torch.addcmul(shift.to(x), x, kept.to(x)) * (torch.rand(batch, steps, 1) > self.steps_dropped)
