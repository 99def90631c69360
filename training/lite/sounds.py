"""Other voices, rooms and backgrounds for the few minutes of speech that there are."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.speech import energies, speech_level
from talkface.pipelines.media.audio import RATE


def equalise(samples: Floats, random: Generator, decibels: float, tilt: float = 0) -> Floats:
    """Through a random smooth filter, which falls by `tilt` decibels from its bass to its treble."""
    bands = [0, 100, 250, 500, 1000, 2000, 3500, 5500, RATE / 2]
    gains = random.normal(0, decibels, len(bands)) - np.linspace(0, tilt, len(bands))
    return signal.fftconvolve(samples, signal.firwin2(129, bands, 10 ** (gains / 20), fs=RATE), "same")


def noise(count: int, random: Generator) -> Floats:
    """Hiss, rumble or hum."""
    hum = np.sin(np.arange(count) * 2 * np.pi * random.uniform(50, 400) / RATE) * random.exponential(0.1)
    return equalise(random.normal(size=count), random, 5, random.uniform(0, 40)) + hum * random.integers(2)


def music(count: int, random: Generator) -> Floats:
    """A few instruments on a beat, some of them drums."""
    track, beat = np.zeros(count), random.uniform(0.12, 0.3)
    for _ in range(random.integers(2, 5)):
        length = int(beat * random.choice([1, 2, 4, 8]) * RATE)
        time = np.arange(length) / RATE
        drum, root, bright = random.random() < 0.25, random.uniform(55, 500), random.uniform(0.7, 2.5)
        envelope = np.exp(-time * random.uniform(*((10, 40) if drum else (0, 8))))
        envelope *= np.minimum(time / random.uniform(0.002, 0.05), 1) * random.uniform(0.3, 1)
        wobble = time + np.sin(time * 35) * random.choice([0, 2e-4])
        for start in range(0, count, length):
            pitch = root * 2 ** (random.choice([0, 2, 4, 5, 7, 9, 12]) / 12)
            partials = np.arange(1, min(9, int(7000 / pitch)))[:, None]
            tone = (np.sin(2 * np.pi * pitch * partials * wobble) / partials**bright).sum(0)
            note = (random.normal(size=length) if drum else tone) * envelope
            track[start : start + length] += note[: count - start]
    return equalise(track, random, 5)


def background(count: int, random: Generator) -> Floats:
    sound = (music if random.random() < 0.4 else noise)(count, random)
    return sound / sound.std()


def disguise(samples: Floats, random: Generator) -> Floats:
    """The same speech with another microphone, room and background, and the same timing."""
    samples = equalise(samples, random, 4)
    if random.random() < 0.3:
        time = np.arange(RATE // 2) / RATE
        room = random.normal(size=len(time)) * np.exp(-time * 7 / random.uniform(0.1, 0.6))
        room *= random.uniform(0.1, 0.7) / np.linalg.norm(room)
        room[0] = 1
        samples = signal.fftconvolve(samples, room)[: len(samples)]
    if random.random() < 0.55:
        level = np.sqrt(speech_level(energies(samples))) * 10 ** (-random.uniform(8, 40) / 20)
        samples = samples + background(len(samples), random) * level
    if random.random() < 0.15:  # a telephone
        samples = signal.fftconvolve(
            samples, signal.firwin(101, [250, 3600], pass_zero=False, fs=RATE), "same"
        )
    return samples
