"""Speaks with Kokoro, which is one network for all of its voices."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import ModelError, OutputError
from talkface.pipelines.options.speech import without_region
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.model_cache import cached_conversion
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.tts.alignment import audible_span
from talkface.pipelines.speech.tts.kokoro_phonemes import phonemize
from talkface.pipelines.speech.tts.kokoro_styles import LOCALES, MAX_PHONEMES, style_vector
from talkface.pipelines.speech.tts.phonemes import align_words
from talkface.pipelines.speech.tts.process import run_in_voice_process
from talkface.pipelines.speech.tts.voice import Utterance, VoiceError, fetch_error

MODEL = "kokoro"  # This is its name in configs/models.toml.
NETWORK_FILE = "onnx/model.onnx"
VOCABULARY_FILE = "tokenizer.json"
CONVERSION_VERSION = 4  # Raise it when kokoro_network.py changes, so that the cached copy is made again.
SAMPLE_RATE = 24_000
DURATION_SECONDS = 600 / SAMPLE_RATE  # The network gives each phoneme's duration in this unit.
LEAD_SECONDS = 0.075  # A phoneme is heard so much earlier than the durations place it.
# The network puts most of a second of silence around a sentence. So much of it is kept.
SILENCE_BEFORE_SECONDS = 0.05
SILENCE_AFTER_SECONDS = 0.15
# The network gains little from more threads within a sentence, so several sentences are spoken at once.
MAX_PARALLEL_SENTENCES = 4  # Each of them takes memory.
SENTENCES_PER_THREAD = 6  # A batch has this many, so that its threads finish at about the same time.

_espeak_lock = Lock()  # eSpeak keeps global state.


@dataclass(frozen=True)
class KokoroVoice:
    name: str

    @property
    def language(self) -> str:
        return without_region(LOCALES[self.name[0]])

    def speak(self, words: Sequence[str], context: Context) -> Utterance:
        return next(self.speak_all([words], context))

    def speak_all(self, sentences: Sequence[Sequence[str]], context: Context) -> Iterator[Utterance]:
        try:
            folder = locate(MODEL, context.models).absolute()
        except ModelError as cause:
            raise fetch_error(self.name, cause) from cause
        threads = min(usable_cpus(), MAX_PARALLEL_SENTENCES)
        batch_size = threads * SENTENCES_PER_THREAD if threads > 1 else 1
        for first in range(0, len(sentences), batch_size):
            batch = sentences[first : first + batch_size]
            work = partial(_synthesize_batch, folder, self.name, batch, threads)
            yield from run_in_voice_process(work, context)


def _synthesize_batch(
    folder: Path, name: str, sentences: Sequence[Sequence[str]], threads: int
) -> Iterator[Utterance]:
    """Says sentences in this process, which then holds eSpeak."""
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(partial(_synthesize, load_network(folder), name), sentences)


def _synthesize(network: "Network", name: str, words: Sequence[str]) -> Utterance:
    phonemes = network.phonemes("".join(words), name)
    samples, edges = network.speak(phonemes, name)
    start, end = audible_span(samples, SAMPLE_RATE)
    start = max(start - SILENCE_BEFORE_SECONDS, 0)
    samples = samples[round(start * SAMPLE_RATE) : round((end + SILENCE_AFTER_SECONDS) * SAMPLE_RATE)]
    edges = np.clip(edges - LEAD_SECONDS - start, 0, end - start)
    spans = align_words(phonemes, [network.phonemes(word, name) for word in words])
    return Utterance(
        samples, SAMPLE_RATE, [(float(edges[first]), float(edges[stop])) for first, stop in spans]
    )


@dataclass(frozen=True)
class Network:
    session: Any
    vocabulary: dict[str, int]

    def phonemes(self, text: str, name: str) -> list[str]:
        """Returns the text's phonemes in the voice's language, without any that the network does not know."""
        with _espeak_lock:
            phonemes = phonemize(text.strip(), LOCALES[name[0]])
        return [each for each in phonemes if each in self.vocabulary]

    def speak(self, phonemes: list[str], name: str) -> tuple[Floats, Doubles]:
        """Returns the audio, and the time at which each phoneme starts, followed by the last one's end."""
        parts, starts, now = [], [], 0.0
        for part in _split_at_spaces(phonemes):
            samples, durations = self.session.run(None, self.inputs(part, name))
            # A padding token comes before the phonemes, and another after them.
            edges = now + np.cumsum(durations.ravel(), dtype=float) * DURATION_SECONDS
            parts.append(samples.ravel())
            starts += list(edges[:-2])
            end, now = edges[-2:]
        return np.concatenate(parts), np.array([*starts, end])

    def inputs(self, phonemes: list[str], name: str) -> dict[str, np.ndarray]:
        return {
            "input_ids": np.array([[0, *(self.vocabulary[phoneme] for phoneme in phonemes), 0]]),
            "style": style_vector(name, len(phonemes)),
            "speed": np.ones(1, np.float32),
        }


def _split_at_spaces(phonemes: list[str]) -> Iterator[list[str]]:
    """Yields parts that the network can take. Numbers can make a short sentence too long for it."""
    while len(phonemes) > MAX_PHONEMES:
        stop = "".join(phonemes).rfind(" ", 0, MAX_PHONEMES) + 1 or MAX_PHONEMES
        yield phonemes[:stop]
        phonemes = phonemes[stop:]
    yield phonemes


@lru_cache(maxsize=1)
def load_network(folder: Path) -> Network:
    try:
        vocabulary = json.loads((folder / VOCABULARY_FILE).read_bytes())["model"]["vocab"]
        return Network(Runtime(threads=usable_cpus()).open(converted_path(folder), large=True), vocabulary)
    except OutputError:
        raise
    except Exception as cause:  # protobuf, ONNX Runtime and JSON share no base class.
        error = VoiceError(f"Kokoro's model is damaged ({type(cause).__name__}).")
        error.add_note(f"Run `talkface models pull {MODEL}`, with the same --models if you gave one.")
        raise error from None


def converted_path(folder: Path) -> Path:
    return cached_conversion(folder / NETWORK_FILE, _convert, f"kokoro {CONVERSION_VERSION}")


def _convert(path: Path) -> bytes:
    from talkface.pipelines.speech.tts.kokoro_network import convert  # The onnx package is slow to import.

    return convert(path)
