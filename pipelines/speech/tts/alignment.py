"""Finds the times of known words in audio, from another voice's reading of the same words.

Dynamic time warping (DTW) matches the two readings' mel cepstra frame by frame, and so carries the
reference's word times over to the audio.
"""

from collections.abc import Sequence

import numpy as np
import regex
from anyascii import anyascii
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Integers
from talkface.pipelines.context import Context
from talkface.pipelines.options.speech import DEFAULT_VOICE
from talkface.pipelines.speech.tts.piper import PiperVoice
from talkface.pipelines.speech.tts.voice import Utterance

HOP_SECONDS = 0.01
WINDOW_SECONDS = 0.025
MEL_BANDS = 32
MAX_FREQUENCY_HZ = 7000
CEPSTRA = 8  # Further coefficients describe the speaker more than the sound.
DYNAMIC_RANGE_DB = 60  # A band that is further below the loudest one is raised to this level.
SILENCE_DB = 40  # A frame that is further below the loudest one is silent.
WARP_PENALTY = 0.2  # A step in only one of the readings costs this on top of its cosine distance.
# Piper's eSpeak has rules for these languages. It has them for Japanese and Thai too, but poor ones.
ESPEAK_LANGUAGES = """af am ar as az ba be bg bn bs ca cs cy da de el es et eu fa fi fr gu haw he hi hr ht hu
hy id is it ka kk kn ko la lb lt lv mi mk ml mn mr ms mt my nb ne nl pa pl pt ro ru sd si sk sl sq sr sv sw ta
te tk tr tt uk ur uz vi""".split()  # noqa: SIM905
NON_LATIN = regex.compile(r"[[\p{L}\p{M}]--\p{Latin}]+", regex.V1)

_BOTH, _REFERENCE_ONLY, _AUDIO_ONLY = range(3)  # These name the readings in which a step of the path moves.


def read_reference(words: Sequence[str], language: str, context: Context) -> Utterance:
    """Has the default voice say words of any language, which need only sound roughly right."""
    if language in ESPEAK_LANGUAGES:
        return PiperVoice(DEFAULT_VOICE, language, espeak_voice=language).speak(words, context)
    # By the rules of English, each letter of another script would be named and not pronounced.
    romanised = [NON_LATIN.sub(lambda letters: anyascii(letters[0]).lower(), word) for word in words]
    return PiperVoice(DEFAULT_VOICE, "en").speak(romanised, context)


def align(samples: Floats, sample_rate: int, reference: Utterance) -> list[tuple[float, float]]:
    """Returns the start and end in `samples` of each of the reference's words."""
    features, times = _audible_frames(samples, sample_rate)
    reference_features, reference_times = _audible_frames(reference.samples, reference.sample_rate)
    # Each boundary between two reference frames has a boundary between two of the audio's frames.
    boundaries = np.append(_first_matches(reference_features, features), len(times))
    spans = boundaries[np.searchsorted(reference_times, reference.word_times)]
    # Silent frames were left out, so a pause falls between one word's end and the next one's start.
    starts, ends = np.append(times, times[-1]), np.append(times[0], times)
    return [(float(min(starts[first], ends[stop])), float(ends[stop])) for first, stop in spans]


def audible_span(samples: Floats, sample_rate: int) -> tuple[float, float]:
    """Returns the times at which the sound starts and ends."""
    times = _audible_frames(samples, sample_rate)[1]
    return float(times[0]), float(times[-1])


def _audible_frames(samples: Floats, sample_rate: int) -> tuple[Floats, Doubles]:
    """Returns the unit-length features [frames, 2 * CEPSTRA] and the times of frames that are not silent."""
    hop = round(HOP_SECONDS * sample_rate)
    power = _mel_power(samples, sample_rate, hop)
    loudness = power.sum(axis=1)
    (audible,) = np.nonzero(loudness >= loudness.max() * 10 ** (-SILENCE_DB / 10))
    floor = power.max() * 10 ** (-DYNAMIC_RANGE_DB / 10) + np.finfo(np.float32).tiny
    cosines = np.cos(np.pi / MEL_BANDS * np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(CEPSTRA)))
    cepstra = np.log(power + floor) @ cosines
    padded = np.pad(cepstra, ((2, 2), (0, 0)), "edge")
    features = np.hstack([cepstra, padded[4:] - padded[:-4]])[audible]
    # Standardising each coefficient takes out most of the difference between two voices.
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
    return features.astype(np.float32), audible * hop / sample_rate


def _mel_power(samples: Floats, sample_rate: int, hop: int) -> Floats:
    """Returns the power [frames, MEL_BANDS] in windows that are centred on every `hop`th sample."""
    window = round(WINDOW_SECONDS * sample_rate)
    frames = sliding_window_view(np.pad(samples, (window // 2, window - window // 2)), window)[::hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(window).astype(np.float32))) ** 2
    bands = _mel(np.fft.rfftfreq(window, 1 / sample_rate)) / _mel(MAX_FREQUENCY_HZ) * (MEL_BANDS + 1)
    triangles = np.maximum(0, 1 - np.abs(bands[:, None] - np.arange(1, MEL_BANDS + 1)))
    return power @ triangles.astype(np.float32)


def _mel(hertz: AnyFloats | float) -> AnyFloats:
    return 2595 * np.log10(1 + np.asarray(hertz) / 700)


def _first_matches(reference: Floats, audio: Floats) -> Integers:
    """Returns, for each frame of the reference, the first frame of the audio on the cheapest warping path."""
    steps = np.empty((len(reference), len(audio)), np.uint8)
    # `totals[1 + j]` is the cost of the cheapest path to the audio's frame j. Paths start at `totals[0]`.
    totals = np.r_[0, np.full(len(audio), np.inf)]
    for row, frame in zip(steps, reference):
        distances = 1 - audio @ frame
        diagonal, vertical = totals[:-1] + 2 * distances, totals[1:] + distances + WARP_PENALTY
        entering = np.minimum(diagonal, vertical)
        # Moving along a row adds a running sum, so the best place to enter it is a running minimum.
        along = np.cumsum(distances + WARP_PENALTY, dtype=np.float64)
        best = np.minimum.accumulate(entering - along)
        row[:] = np.where(diagonal <= vertical, _BOTH, _REFERENCE_ONLY)
        row[best < entering - along] = _AUDIO_ONLY
        totals = np.r_[np.inf, best + along]
    matches, column = np.zeros(len(reference), np.intp), len(audio) - 1
    for index in reversed(range(len(reference))):
        while steps[index, column] == _AUDIO_ONLY:
            column -= 1
        matches[index] = column
        column -= int(steps[index, column] == _BOTH)
    return matches
