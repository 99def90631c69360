"""Recordings laid end to end with their labels, and random crops of them in disguise.

Batches have fixed shapes and never wait for the device, so that they can be part of a CUDA graph.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP
from talkface.pipelines.motion.lips.streaming import OVERLAP, SPAN
from training.lips.data.audio import EQUALISER_HZ, RATE
from training.lips.optimization import compiled

SAMPLES = 2**17  # hold a crop of WINDOW_STEPS at its slowest, and the room's echo
PITCH, PACE, BACKGROUND_PITCH = 0.22, 0.15, 0.4  # the most change either way, as natural logarithms
VOICELESS = 0.15  # of the crops, for a network that must know when to rest
ECHO_CHANCE, ECHO_SECONDS, ECHO_LEVELS = 0.35, (0.1, 0.7), (0.05, 0.7)  # it falls 60 dB in that time
MUSIC_CHANCE, MUSIC_ALONE_CHANCE, MUSIC_DB = 0.3, 0.85, (3, 30)  # with a voice, and without; below it
NOISE_CHANCE, NOISE_DB = 0.55, (10, 55)
BASS_HZ, TREBLE_HZ = (60, 350), (3400, 7800)  # a poor microphone's cut-offs


@dataclass
class Tape:
    samples: Tensor  # [steps * HOP]
    spans: Tensor  # [recordings, 2]: the first step of each, and the one after its last
    chances: Tensor  # [recordings]: how often each is cropped

    @classmethod
    def of(cls, recordings: list[Floats]) -> "Tape":
        lengths = torch.tensor([len(samples) // HOP for samples in recordings])
        samples = np.concatenate([samples[: len(samples) // HOP * HOP] for samples in recordings])
        stops = lengths.cumsum(0)
        return cls(torch.tensor(samples).float(), torch.stack([stops - lengths, stops], 1), lengths.float())


def uniform(count: int, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(count, 1)


def sometimes(count: int, chance: float) -> Tensor:
    return torch.rand(count, 1) < chance


def factor(count: int, most: float) -> Tensor:
    """Sometimes 1, and otherwise with a logarithm of up to `most` either way."""
    return (uniform(count, -most, most) * sometimes(count, 0.8)).exp()


def choose(chances: Tensor, count: int) -> Tensor:
    chosen = torch.searchsorted(chances.cumsum(0), torch.rand(count) * chances.sum())
    return chosen.clamp(max=len(chances) - 1)


@dataclass
class Crops:
    """Stretches of a tape, played at another speed. Each is silent outside its `start` and `stop`."""

    recordings: Tensor  # [count]
    origin: Tensor  # [count, 1]: the tape's sample at which each begins
    speed: Tensor  # [count, 1]
    start: Tensor  # [count, 1], in the tape's samples from the origin
    stop: Tensor

    @classmethod
    def draw(cls, tape: Tape, speed: Tensor, cut: float) -> "Crops":
        """With the chance `cut` a crop starts late, and with the same chance it stops early."""
        count, length = len(speed), WINDOW_STEPS * HOP
        recordings = choose(tape.chances, count)
        first, last = (tape.spans[recordings] * HOP).split(1, 1)
        origin = first - length // 4 + (torch.rand(count, 1) * (last - first - length // 3)).long()
        start = torch.maximum(first - origin, uniform(count, 0, 0.7) * length * sometimes(count, cut))
        stop = torch.minimum(last - origin, (uniform(count, 0.2, 0.8) + 9 * ~sometimes(count, cut)) * length)
        return cls(recordings, origin, speed, start, stop)

    def read(self, values: Tensor, at: Tensor) -> Tensor:
        return values[at.clamp(0, len(values) - 1)]

    def sound(self, tape: Tape) -> Tensor:
        """[count, SAMPLES], by cubic interpolation."""
        places = torch.arange(SAMPLES, device=self.speed.device) * self.speed
        at, part = self.origin + places.long(), places.frac()
        a, b, c, d = (self.read(tape.samples, at + offset) for offset in (-1, 0, 1, 2))
        bend = (1 - part) * (2 * b - a - c) + part * (2 * c - b - d)
        return (torch.lerp(b, c, part) + bend * part * (1 - part) / 2) * self.holds(places)

    def holds(self, places: Tensor) -> Tensor:
        return (places >= self.start) & (places < self.stop)

    def labels(self, labels: Tensor, moments: Tensor) -> Tensor:
        """The tape's `labels` [steps, k] at these samples of the crops [count, n]. NaN where silent."""
        places = moments * self.speed
        steps = (places + self.origin % HOP) / HOP
        at = self.origin // HOP + steps.long()
        before, after = (self.read(labels, at + offset).float() for offset in (0, 1))
        between = torch.lerp(before, after, steps.frac()[..., None])
        return between.where(self.holds(places)[..., None], torch.nan)


class Disguiser:
    """Gives speech another voice, pace, room, background and microphone."""

    def __init__(self, backgrounds: Tape) -> None:
        self._backgrounds = backgrounds
        self._hertz = torch.fft.rfftfreq(SAMPLES, 1 / RATE)
        hertz, knots = self._hertz.cpu().numpy(), np.eye(len(EQUALISER_HZ))
        self._bands = torch.tensor(np.stack([np.interp(hertz, EQUALISER_HZ, knot) for knot in knots])).float()

    def draw(self, tape: Tape, count: int, voiceless: float = 0) -> tuple[Tensor, Crops]:
        """Samples [count, SAMPLES], and where they are from. Pitch and pace change together.

        A share `voiceless` of the crops have only a background. The rest have a voice near unit level.
        """
        mute, pitch = sometimes(count, voiceless), factor(count, PITCH)
        crops = Crops.draw(tape, pitch, cut=voiceless)
        crops.stop = crops.stop * ~mute
        voice = torch.fft.rfft(compiled(Crops.sound)(crops, tape)) * self._room(count)
        sound = torch.fft.irfft((voice + self._music(mute) + self._noise(count)) * self._microphone(count))
        return sound, crops

    def draw_frames(self, tape: Tape, labels: Tensor, count: int, voiceless: float) -> tuple[Tensor, Tensor]:
        """Frames [count, 2 * steps, SPAN], spaced for a pace of their own, and labels [count, steps, k]."""
        sound, crops = self.draw(tape, count, voiceless)
        starts = torch.arange(2 * WINDOW_STEPS) * (HOP / 2) * factor(count, PACE) / crops.speed
        frames = sound.unfold(1, SPAN, 1)[torch.arange(count)[:, None], starts.round().long()]
        return frames, crops.labels(labels, starts[:, ::2] + OVERLAP)

    def _equaliser(self, count: int, decibels: float, tilt: Tensor | float = 0) -> Tensor:
        """A random smooth filter, which falls by `tilt` decibels from its bass to its treble."""
        bands = len(EQUALISER_HZ)
        gains = 10 ** ((torch.randn(count, bands) * decibels - torch.linspace(0, 1, bands) * tilt) / 20)
        return gains @ self._bands

    def _room(self, count: int) -> Tensor:
        seconds = torch.arange(RATE // 2) / RATE
        echo = torch.randn(count, len(seconds)) * (-7 * seconds / uniform(count, *ECHO_SECONDS)).exp()
        echo = F.normalize(echo) * uniform(count, *ECHO_LEVELS) * sometimes(count, ECHO_CHANCE)
        return 1 + torch.fft.rfft(echo, SAMPLES)

    def _music(self, mute: Tensor) -> Tensor:
        count = len(mute)
        speed = factor(count, BACKGROUND_PITCH)
        music = compiled(Crops.sound)(Crops.draw(self._backgrounds, speed, cut=0.25), self._backgrounds)
        gain = 10 ** (-uniform(count, *MUSIC_DB) / 20)
        gain = gain * (torch.rand(count, 1) < torch.where(mute, MUSIC_ALONE_CHANCE, MUSIC_CHANCE))
        return torch.fft.rfft(music * gain) * self._equaliser(count, 4)

    def _noise(self, count: int) -> Tensor:
        shape = self._equaliser(count, 5, uniform(count, 0, 45))
        shape = shape * shape.square().mean(1, keepdim=True).rsqrt()
        gain = 10 ** (-uniform(count, *NOISE_DB) / 20) * sometimes(count, NOISE_CHANCE)
        return torch.fft.rfft(torch.randn(count, SAMPLES) * gain) * shape

    def _microphone(self, count: int) -> Tensor:
        """Coloured, and sometimes cut off above or below. Adding RATE puts a cut-off out of hearing."""
        treble = (uniform(count, *TREBLE_HZ) + RATE * sometimes(count, 0.75) - self._hertz) / 60
        bass = (self._hertz - uniform(count, *BASS_HZ) + RATE * sometimes(count, 0.8)) / 25
        return self._equaliser(count, 3.5) * treble.sigmoid() * bass.sigmoid()
