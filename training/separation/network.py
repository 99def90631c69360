"""The separator's network: a U-Net on the spectrogram, with dual-path GRUs at its bottleneck."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from talkface.pipelines.speech.separation.spectrum import BINS

FINE_BINS = 256  # Bins up to 4.3 kHz stay apart, because a voice's harmonics can be resolved there.
BINS_PER_BAND = 7  # Higher bins are averaged in groups of this size.
BANDS = FINE_BINS + (BINS - FINE_BINS) // BINS_PER_BAND
CHANNELS = (16, 32, 64, 128)  # at each level of the U-Net
STRIDES = ((1, 2), (1, 2), (2, 2))  # in frames and bands, between the levels
DUAL_PATH_BLOCKS = 4
SILENT_POWER = 1e-14  # It keeps digital silence from being divided by zero.
POWER_FLOOR = 1e-7  # as a share of the input's mean power


def convolution(inputs: int, outputs: int, stride: tuple[int, int] = (1, 1)) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def features(power: Tensor) -> Tensor:
    """Turns power (batch, frames, BINS) into (batch, 3, frames, BANDS), whatever its level."""
    coarse = functional.avg_pool1d(power[..., FINE_BINS:], BINS_PER_BAND)
    bands = torch.cat([power[..., :FINE_BINS], coarse], dim=-1)
    bands = bands / (bands.mean(dim=(1, 2), keepdim=True) + SILENT_POWER) + POWER_FLOOR
    logarithm = bands.log() / 4
    return torch.stack([logarithm + 1, logarithm.exp(), logarithm - logarithm.mean(1, keepdim=True)], dim=1)


class ResidualGRU(nn.Module):
    """Runs a bidirectional GRU along the first axis of (steps, rows, columns, channels)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.gru = nn.GRU(channels, channels, bidirectional=True)
        self.projection = nn.Linear(2 * channels, channels)

    def forward(self, hidden: Tensor) -> Tensor:
        states, _ = self.gru(self.norm(hidden).flatten(1, 2))
        return hidden + self.projection(states).reshape_as(hidden)


class DualPath(nn.Module):
    """Alternates GRUs along frequency and along time, on (batch, channels, frames, bands)."""

    def __init__(self, channels: int, bands: int) -> None:
        super().__init__()
        self.band_embedding = nn.Parameter(torch.zeros(bands, channels))
        self.layers = nn.ModuleList(ResidualGRU(channels) for _ in range(2 * DUAL_PATH_BLOCKS))
        self.norm = nn.LayerNorm(channels)

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden.permute(2, 0, 3, 1) + self.band_embedding  # (frames, batch, bands, channels)
        for layer in self.layers:
            hidden = layer(hidden.transpose(0, 2).contiguous())
        return self.norm(hidden).permute(1, 3, 0, 2).contiguous(memory_format=torch.channels_last)


class DecoderLevel(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int]) -> None:
        super().__init__()
        self.upsample = nn.ConvTranspose2d(inputs, outputs, stride, stride)
        self.refine = convolution(outputs, outputs)

    def forward(self, hidden: Tensor, skip: Tensor) -> Tensor:
        hidden = self.upsample(hidden)[:, :, : skip.shape[2]] + skip
        return hidden + self.refine(hidden)


class Separator(nn.Module):
    """Maps power (batch, frames, BINS) to two sets of logits.

    The first is the share of each bin's amplitude to keep, and has the input's shape. The second says whether
    anyone speaks, and is (batch, frames).
    """

    def __init__(self) -> None:
        super().__init__()
        levels = [(*channels, stride) for channels, stride in zip(pairwise(CHANNELS), STRIDES)]
        self.stem = convolution(3, CHANNELS[0])
        self.encoder = nn.ModuleList(
            nn.Sequential(convolution(narrow, wide, stride), convolution(wide, wide))
            for narrow, wide, stride in levels
        )
        self.bottleneck = DualPath(CHANNELS[-1], BANDS // 2 ** len(STRIDES))
        self.decoder = nn.ModuleList(
            DecoderLevel(wide, narrow, stride) for narrow, wide, stride in reversed(levels)
        )
        self.mask_head = nn.Conv2d(CHANNELS[0], 1, 3, padding=1)
        self.speech_head = nn.Linear(CHANNELS[-1], 1)

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.stem(features(power).contiguous(memory_format=torch.channels_last))
        skips = []
        for level in self.encoder:
            skips.append(hidden)
            hidden = level(hidden)
        hidden = self.bottleneck(hidden)
        speech = self.speech_head(hidden.mean(3).transpose(1, 2)).float()
        speech = speech.expand(-1, -1, 2).flatten(1)[
            :, : power.shape[1]
        ]  # The bottleneck has half the frames.
        for level in self.decoder:
            hidden = level(hidden, skips.pop())
        bands = self.mask_head(hidden)[:, 0].float()
        coarse = bands[..., FINE_BINS:, None].expand(-1, -1, -1, BINS_PER_BAND).flatten(2)
        return torch.cat([bands[..., :FINE_BINS], coarse], dim=-1), speech
