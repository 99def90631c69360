"""Holds recordings joined end to end, and draws random augmented crops of them with their labels.

Batches have fixed shapes and never wait for the device, so that they can be part of a CUDA graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from talkface.pipelines.arrays import AnyFloats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from talkface.pipelines.motion.lips.streaming import FFT_WINDOW_SAMPLES, OVERLAP_SAMPLES
from training.lips.data.audio import EQUALISER_HZ, RATE
from training.lips.optimization import compiled

CROP_SAMPLES = 2**17  # This holds a crop of WINDOW_STEPS at its slowest pace, and the room's echo.
VOICELESS_SHARE = 0.15  # This share of the crops has no voice, so that a network learns when to rest.

# These are the largest changes in either direction, as natural logarithms.
MAX_LOG_PITCH = 0.22
MAX_LOG_PACE = 0.15
MAX_LOG_BACKGROUND_PITCH = 0.4

# Each pair below is a range from which a value is drawn uniformly.
ECHO_CHANCE = 0.35
ECHO_SECONDS = (0.1, 0.7)  # The echo falls by 60 dB in this time.
ECHO_LEVELS = (0.05, 0.7)  # This is the echo's amplitude relative to the voice.
MUSIC_CHANCE = 0.3  # This applies to crops with a voice.
MUSIC_ALONE_CHANCE = 0.85  # This applies to crops without one.
MUSIC_DB = (3, 30)  # The music is this far below the voice.
NOISE_CHANCE = 0.55
NOISE_DB = (10, 55)  # The noise is this far below the voice.
BASS_HZ = (60, 350)  # A poor microphone cuts off below this frequency.
TREBLE_HZ = (3400, 7800)  # A poor microphone cuts off above this frequency.


@dataclass
class AudioDataset:
    """Holds recordings joined end to end."""

    samples: Tensor  # [steps * HOP]
    spans: Tensor  # [recordings, 2]: the first step of each, and the one after its last.
    sampling_weights: Tensor  # [recordings]: the relative chance that a crop comes from each.

    @classmethod
    def from_recordings(cls, recordings: Sequence[AnyFloats]) -> "AudioDataset":
        """Joins the recordings, each cut to whole steps and weighted by its length."""
        lengths = torch.tensor([len(samples) // HOP_SAMPLES for samples in recordings])
        samples = np.concatenate(
            [samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES] for samples in recordings]
        )
        stops = lengths.cumsum(0)
        return cls(torch.tensor(samples).float(), torch.stack([stops - lengths, stops], 1), lengths.float())


def uniform(count: int, low: float, high: float) -> Tensor:
    """Returns [count, 1] random numbers between `low` and `high`."""
    return low + (high - low) * torch.rand(count, 1)


def bernoulli(count: int, chance: float) -> Tensor:
    """Returns a [count, 1] mask, each value of which is true with this chance."""
    return torch.rand(count, 1) < chance


def random_factor(count: int, max_log: float) -> Tensor:
    """Returns [count, 1] factors. Some are 1, and the others have a logarithm within ±`max_log`."""
    return (uniform(count, -max_log, max_log) * bernoulli(count, 0.8)).exp()


def sample_indices(sampling_weights: Tensor, count: int) -> Tensor:
    """Draws `count` indices with replacement, in proportion to their weights."""
    indices = torch.searchsorted(sampling_weights.cumsum(0), torch.rand(count) * sampling_weights.sum())
    return indices.clamp(max=len(sampling_weights) - 1)


@dataclass
class AudioCrops:
    """Describes stretches of a dataset, played at other speeds. Each is silent outside `start` and `stop`."""

    recordings: Tensor  # [count]
    origin: Tensor  # [count, 1]: the dataset's sample at which each begins.
    speed: Tensor  # [count, 1]
    start: Tensor  # [count, 1], in the dataset's samples from the origin.
    stop: Tensor

    @classmethod
    def draw(cls, dataset: AudioDataset, speed: Tensor, cut_chance: float) -> "AudioCrops":
        """Draws a crop for each speed. Each has `cut_chance` of starting late, and of stopping early."""
        count, length = len(speed), WINDOW_STEPS * HOP_SAMPLES
        recordings = sample_indices(dataset.sampling_weights, count)
        first, last = (dataset.spans[recordings] * HOP_SAMPLES).split(1, 1)
        origin = first - length // 4 + (torch.rand(count, 1) * (last - first - length // 3)).long()
        start = torch.maximum(first - origin, uniform(count, 0, 0.7) * length * bernoulli(count, cut_chance))
        stop = torch.minimum(
            last - origin, (uniform(count, 0.2, 0.8) + 9 * ~bernoulli(count, cut_chance)) * length
        )
        return cls(recordings, origin, speed, start, stop)

    def read(self, values: Tensor, at: Tensor) -> Tensor:
        return values[at.clamp(0, len(values) - 1)]

    def sound(self, dataset: AudioDataset) -> Tensor:
        """Returns the crops' audio [count, CROP_SAMPLES], resampled by cubic interpolation."""
        positions = torch.arange(CROP_SAMPLES, device=self.speed.device) * self.speed
        at, fraction = self.origin + positions.long(), positions.frac()
        a, b, c, d = (self.read(dataset.samples, at + offset) for offset in (-1, 0, 1, 2))
        bend = (1 - fraction) * (2 * b - a - c) + fraction * (2 * c - b - d)
        return (torch.lerp(b, c, fraction) + bend * fraction * (1 - fraction) / 2) * self.is_inside(positions)

    def is_inside(self, positions: Tensor) -> Tensor:
        return (positions >= self.start) & (positions < self.stop)

    def labels(self, labels: Tensor, moments: Tensor) -> Tensor:
        """Interpolates the dataset's `labels` [steps, k] at the samples `moments` [count, n] of the crops.

        The result is NaN where a crop is silent.
        """
        positions = moments * self.speed
        steps = (positions + self.origin % HOP_SAMPLES) / HOP_SAMPLES
        at = self.origin // HOP_SAMPLES + steps.long()
        before, after = (self.read(labels, at + offset).float() for offset in (0, 1))
        between = torch.lerp(before, after, steps.frac()[..., None])
        return between.where(self.is_inside(positions)[..., None], torch.nan)


class Augmenter:
    """Gives speech a random pitch, pace, room, background and microphone."""

    def __init__(self, backgrounds: AudioDataset) -> None:
        self._backgrounds = backgrounds
        self._hertz = torch.fft.rfftfreq(CROP_SAMPLES, 1 / RATE)
        hertz, knots = self._hertz.cpu().numpy(), np.eye(len(EQUALISER_HZ))
        self._bands = torch.tensor(np.stack([np.interp(hertz, EQUALISER_HZ, knot) for knot in knots])).float()

    def draw(
        self, dataset: AudioDataset, count: int, voiceless_share: float = 0
    ) -> tuple[Tensor, AudioCrops]:
        """Returns augmented audio [count, CROP_SAMPLES], and the crops that it comes from.

        Pitch and pace change together. About `voiceless_share` of the crops have only a background, and the
        rest have a voice near unit level.
        """
        mute, pitch = bernoulli(count, voiceless_share), random_factor(count, MAX_LOG_PITCH)
        crops = AudioCrops.draw(dataset, pitch, cut_chance=voiceless_share)
        crops.stop = crops.stop * ~mute
        voice = torch.fft.rfft(compiled(AudioCrops.sound)(crops, dataset)) * self._room(count)
        sound = torch.fft.irfft((voice + self._music(mute) + self._noise(count)) * self._microphone(count))
        return sound, crops

    def draw_frames(
        self, dataset: AudioDataset, labels: Tensor, count: int, voiceless_share: float
    ) -> tuple[Tensor, Tensor]:
        """Returns augmented frames [count, 2 * steps, SPAN] and their labels [count, steps, k].

        The spacing of the frames changes the pace independently of the pitch.
        """
        sound, crops = self.draw(dataset, count, voiceless_share)
        starts = (
            torch.arange(2 * WINDOW_STEPS)
            * (HOP_SAMPLES / 2)
            * random_factor(count, MAX_LOG_PACE)
            / crops.speed
        )
        frames = sound.unfold(1, FFT_WINDOW_SAMPLES, 1)[torch.arange(count)[:, None], starts.round().long()]
        return frames, crops.labels(labels, starts[:, ::2] + OVERLAP_SAMPLES)

    def _equaliser(self, count: int, decibels: float, tilt: Tensor | float = 0) -> Tensor:
        """Returns random smooth filters, which fall by `tilt` decibels from their bass to their treble."""
        bands = len(EQUALISER_HZ)
        gains = 10 ** ((torch.randn(count, bands) * decibels - torch.linspace(0, 1, bands) * tilt) / 20)
        return gains @ self._bands

    def _room(self, count: int) -> Tensor:
        seconds = torch.arange(RATE // 2) / RATE
        echo = torch.randn(count, len(seconds)) * (-7 * seconds / uniform(count, *ECHO_SECONDS)).exp()
        echo = F.normalize(echo) * uniform(count, *ECHO_LEVELS) * bernoulli(count, ECHO_CHANCE)
        return 1 + torch.fft.rfft(echo, CROP_SAMPLES)

    def _music(self, mute: Tensor) -> Tensor:
        count = len(mute)
        speed = random_factor(count, MAX_LOG_BACKGROUND_PITCH)
        music = compiled(AudioCrops.sound)(
            AudioCrops.draw(self._backgrounds, speed, cut_chance=0.25), self._backgrounds
        )
        gain = 10 ** (-uniform(count, *MUSIC_DB) / 20)
        gain = gain * (torch.rand(count, 1) < torch.where(mute, MUSIC_ALONE_CHANCE, MUSIC_CHANCE))
        return torch.fft.rfft(music * gain) * self._equaliser(count, 4)

    def _noise(self, count: int) -> Tensor:
        shape = self._equaliser(count, 5, uniform(count, 0, 45))
        shape = shape * shape.square().mean(1, keepdim=True).rsqrt()
        gain = 10 ** (-uniform(count, *NOISE_DB) / 20) * bernoulli(count, NOISE_CHANCE)
        return torch.fft.rfft(torch.randn(count, CROP_SAMPLES) * gain) * shape

    def _microphone(self, count: int) -> Tensor:
        """Returns the frequency responses of random microphones, some of which cut off bass or treble.

        Adding RATE to a cut-off moves it out of the audible range.
        """
        treble = (uniform(count, *TREBLE_HZ) + RATE * bernoulli(count, 0.75) - self._hertz) / 60
        bass = (self._hertz - uniform(count, *BASS_HZ) + RATE * bernoulli(count, 0.8)) / 25
        return self._equaliser(count, 3.5) * treble.sigmoid() * bass.sigmoid()
