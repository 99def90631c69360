"""Normalizes and stores the training audio, and synthesizes background noise and music."""

import subprocess
from pathlib import Path
from typing import TypeVar

import numpy as np
import soundfile
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES, STEPS_PER_SECOND

FloatT = TypeVar("FloatT", bound=np.floating)

RATE = HOP_SAMPLES * STEPS_PER_SECOND  # Samples per second.
AUDIBLE_LEVEL = 0.1  # A step is audible above this share of the voice's typical amplitude.
STORED_LEVEL = 0.07  # Files hold the voice at this amplitude, which leaves room for peaks.
EQUALISER_HZ = (0, 100, 250, 500, 1000, 2000, 3500, 5500, RATE / 2)


def energies(samples: AnyFloats) -> AnyFloats:
    """Returns the variance of each step."""
    return samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES).var(1)


def normalize_level(samples: NDArray[FloatT]) -> NDArray[FloatT]:
    """Scales the audio to unit level: the voice's typical amplitude is 1, whatever silence is around it."""
    energy = energies(samples)
    return samples * np.sqrt(energy).sum() / (energy.sum() + 1e-12)


def write_opus(path: Path, samples: AnyFloats, kbps: int) -> None:
    """Stores audio at unit level, compressed so that hours of it can be sent to a machine with a GPU."""
    from imageio_ffmpeg import get_ffmpeg_exe  # It is imported late because that machine needs no ffmpeg.

    path.parent.mkdir(parents=True, exist_ok=True)
    codec = f"-c:a libopus -b:a {kbps}k -frame_duration 60 -compression_level 3"
    command = f"-v error -y -f f32le -ar {RATE} -i - {codec}".split()
    data = (samples * STORED_LEVEL).astype(np.float32).tobytes()
    subprocess.run([get_ffmpeg_exe(), *command, path], input=data, check=True)


def read_opus(path: Path) -> Floats:
    """Reads what `write_opus` stored, at unit level."""
    return soundfile.read(path, dtype="float32")[0] / STORED_LEVEL


def equalise(samples: Doubles, random: Generator, decibels: float, tilt: float = 0) -> Doubles:
    """Applies a random smooth filter, which falls by `tilt` decibels from its bass to its treble."""
    bands = len(EQUALISER_HZ)
    gains = random.normal(0, decibels, bands) - np.linspace(0, tilt, bands)
    return signal.fftconvolve(samples, signal.firwin2(129, EQUALISER_HZ, 10 ** (gains / 20), fs=RATE), "same")


def noise(count: int, random: Generator) -> Doubles:
    """Synthesizes `count` samples of hiss, rumble or hum."""
    hum = np.sin(np.arange(count) * 2 * np.pi * random.uniform(50, 400) / RATE) * random.exponential(0.1)
    return equalise(random.normal(size=count), random, 5, random.uniform(0, 40)) + hum * random.integers(2)


def music(count: int, random: Generator) -> Doubles:
    """Synthesizes `count` samples of a few instruments on a beat, some of them drums."""
    track, beat = np.zeros(count), random.uniform(0.12, 0.3)
    for _ in range(random.integers(2, 5)):
        length = int(beat * random.choice([1, 2, 4, 8]) * RATE)
        time = np.arange(length) / RATE
        drum, root, rolloff = random.random() < 0.25, random.uniform(55, 500), random.uniform(0.7, 2.5)
        envelope = np.exp(-time * random.uniform(*((10, 40) if drum else (0, 8))))
        envelope *= np.minimum(time / random.uniform(0.002, 0.05), 1) * random.uniform(0.3, 1)
        vibrato_time = time + np.sin(time * 35) * random.choice([0, 2e-4])
        for start in range(0, count, length):
            pitch = root * 2 ** (random.choice([0, 2, 4, 5, 7, 9, 12]) / 12)
            partials = np.arange(1, min(9, int(7000 / pitch)))[:, None]
            tone = (np.sin(2 * np.pi * pitch * partials * vibrato_time) / partials**rolloff).sum(0)
            note = (random.normal(size=length) if drum else tone) * envelope
            track[start : start + length] += note[: count - start]
    return equalise(track, random, 5)


def background(count: int, random: Generator) -> Doubles:
    """Synthesizes `count` samples of music or noise, with a standard deviation of 1."""
    sound = (music if random.random() < 0.4 else noise)(count, random)
    return sound / sound.std()
