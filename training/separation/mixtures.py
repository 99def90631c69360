"""Makes augmented stereo mixtures of speech and background, on the device that trains."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import soundfile
import torch
from torch import Tensor
from torch.nn import functional

from talkface.pipelines.speech.separation.spectrum import BINS, FRAMES_PER_SECOND, HOPS_PER_WINDOW

STORED_RATE = 48_000  # It is twice RATE, so that linear interpolation can change the speed cleanly.
RATE = 24_000
HOP = RATE // FRAMES_PER_SECOND
SAMPLES = 4 * RATE

SPEECH_SPEEDS = (0.78, 1.2)
BACKGROUND_SPEEDS = (0.65, 1.45)
VOICE_OVER_BACKGROUND_DB = (-4, 24)
REVERBERATION_SECONDS = (0.1, 1.0)  # the time in which a room's echo falls by 60 dB
CUTOFF_HZ = (3500, 12_000)
# These are shares of the examples.
NO_SPEECH_SHARE = 0.12
NO_BACKGROUND_SHARE = 0.06
MONO_SHARE = 0.3


def load_shards(folder: Path, device: torch.device) -> Tensor:
    def load(path: Path) -> Tensor:
        return torch.from_numpy(soundfile.read(path, dtype="float32")[0]).to(device).half()

    with ThreadPoolExecutor() as pool:
        return torch.cat([*pool.map(load, sorted(folder.glob("*.opus")))])


def from_decibels(decibels: Tensor) -> Tensor:
    return torch.exp(decibels * math.log(10) / 20)


def normalize(audio: Tensor) -> Tensor:
    return audio / (audio.square().mean(dim=(1, 2), keepdim=True).sqrt() + 1e-4)


class Mixer:
    """Audio is (batch, channels, SAMPLES), and each example draws its own random values.

    Nothing branches on a random value, so a CUDA graph can record the whole of `batch`.
    """

    def __init__(self, folder: Path, batch_size: int, device: torch.device) -> None:
        self.speech = load_shards(folder / "speech", device)
        self.music = load_shards(folder / "music", device)
        self.effects = load_shards(folder / "effects", device)
        self.batch_size = batch_size
        self.device = device
        self.indices = torch.arange(SAMPLES, device=device)
        self.seconds = self.indices / RATE
        self.hertz = torch.fft.rfftfreq(SAMPLES, 1 / RATE, device=device)
        self.window = torch.hann_window(HOPS_PER_WINDOW * HOP, device=device)

    def batch(self) -> tuple[Tensor, Tensor]:
        """Returns the power spectrograms of the speech and the background, and then of their sum.

        The first tensor is (2, batch, frames, BINS), and the second (batch, frames, BINS).
        """
        mono = self.chance(MONO_SHARE)
        speech = self.voices(mono) * self.gain(*VOICE_OVER_BACKGROUND_DB)
        background = self.background(mono)
        kind = self.uniform(0, 1)
        speech = speech * (kind > NO_SPEECH_SHARE)
        background = background * (kind < 1 - NO_BACKGROUND_SHARE)
        audio = torch.stack([speech, background])
        spectra = torch.stft(
            audio.flatten(0, 2), len(self.window), HOP, window=self.window, return_complex=True
        )
        spectra = spectra.unflatten(0, audio.shape[:3]).transpose(-1, -2)[..., :BINS]
        bin_hertz = torch.arange(BINS, device=self.device) * RATE / len(self.window)
        passband = self.low_pass(bin_hertz, share=0.2).square()
        return spectra.abs().square().mean(2) * passband, spectra.sum(0).abs().square().mean(1) * passband

    def voices(self, mono: Tensor) -> Tensor:
        first = self.crop(self.speech, SPEECH_SPEEDS)
        second = self.crop(self.speech, SPEECH_SPEEDS) * self.gain(-10, 0) * self.chance(0.06)
        speech = normalize(first + second)
        drive = self.uniform(0.1, 0.5)
        speech = torch.where(self.chance(0.15), normalize(torch.tanh(speech * drive)), speech)
        speech = speech * self.starts_or_stops(share=0.3) * self.drift(3)
        room = self.room(self.gain(-28, -4) * self.chance(0.55), mono)
        return self.filter(speech, room * self.equalizer(4) * self.low_pass(self.hertz, share=0.15))

    def background(self, mono: Tensor) -> Tensor:
        has_music = self.chance(0.85)
        music = self.crop(self.music, BACKGROUND_SPEEDS) * has_music
        second_track = self.crop(self.music, BACKGROUND_SPEEDS) * self.gain(-15, 0) * self.chance(0.25)
        effects = self.crop(self.effects, BACKGROUND_SPEEDS) * self.gain(-15, 3)
        effects = effects * (self.chance(0.15) | (~has_music & self.chance(0.7)))
        sound = (music + second_track + effects) * self.drift(3) * self.starts_or_stops(share=0.08)
        room = self.room(self.gain(-18, 0) * self.chance(0.6), mono)
        sound = self.filter(sound, room * self.equalizer(5))
        noise = self.filter(
            torch.randn_like(sound), (self.hertz + 30) ** self.uniform(-1.2, 0) * self.equalizer(5)
        )
        noise = torch.where(mono, noise[:, :1], noise) * self.gain(-35, -5) * (self.chance(0.2) | ~has_music)
        return self.filter(sound + noise, self.low_pass(self.hertz, share=0.1))

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.batch_size, channels, 1, device=self.device)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def gain(self, low_db: float, high_db: float, channels: int = 1) -> Tensor:
        return from_decibels(self.uniform(low_db, high_db, channels))

    def crop(self, corpus: Tensor, speeds: tuple[float, float]) -> Tensor:
        """Reads from a random place at a random speed, which changes pitch and formants too."""
        step = self.uniform(math.log(speeds[0]), math.log(speeds[1])).exp() * STORED_RATE / RATE
        offsets = self.indices * step.double()
        last_start = len(corpus) - math.ceil(SAMPLES * speeds[1] * STORED_RATE / RATE) - 2
        before = torch.randint(last_start, step.shape, device=self.device) + offsets.long()
        return normalize(
            torch.lerp(corpus[before].float(), corpus[before + 1].float(), offsets.frac().float())
        )

    def smooth_curve(self, points: int, length: int, deviation_db: float) -> Tensor:
        decibels = torch.randn(self.batch_size, 1, points, device=self.device) * self.uniform(0, deviation_db)
        return from_decibels(functional.interpolate(decibels, length, mode="linear"))

    def drift(self, deviation_db: float) -> Tensor:
        return self.smooth_curve(5, SAMPLES, deviation_db)

    def equalizer(self, deviation_db: float) -> Tensor:
        """Returns a random frequency response, which is smooth on a logarithmic axis."""
        steps = 1000
        position = torch.log1p(self.hertz / 100) / math.log1p(RATE / 2 / 100)
        return self.smooth_curve(10, steps + 1, 2 * deviation_db)[..., (position * steps).long()]

    def low_pass(self, hertz: Tensor, share: float) -> Tensor:
        cutoff = torch.where(self.chance(share), self.uniform(*CUTOFF_HZ), RATE)
        return torch.sigmoid((cutoff - hertz) / 60)

    def starts_or_stops(self, share: float) -> Tensor:
        """Returns an envelope that fades in or out once, over 30 ms, in a share of the examples."""
        fade = (self.seconds - self.uniform(0.5, SAMPLES / RATE - 0.5)) / 0.03 * self.uniform(-1, 1).sign()
        return torch.where(self.chance(share), fade.clamp(0, 1), 1)

    def room(self, echo_gain: Tensor, mono: Tensor) -> Tensor:
        """Returns a frequency response for each channel: a panned direct path, and an echo of its own."""
        decay = from_decibels(-60 * self.seconds / self.uniform(*REVERBERATION_SECONDS))
        echo = torch.randn(self.batch_size, 2, SAMPLES, device=self.device) * decay
        echo = echo * (self.seconds > self.uniform(0.002, 0.02))
        echo = echo / echo.norm(dim=-1, keepdim=True) * echo_gain
        response = self.gain(-3, 0, channels=2) + torch.fft.rfft(echo)
        return torch.where(mono, response[:, :1], response)

    def filter(self, audio: Tensor, response: Tensor) -> Tensor:
        return normalize(torch.fft.irfft(torch.fft.rfft(audio) * response))
