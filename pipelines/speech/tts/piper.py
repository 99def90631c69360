"""Speaks with Piper's voices. Only the voice process imports Piper itself."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OutputError
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.model_cache import cached_conversion
from talkface.pipelines.runtime.paths import cache_dir
from talkface.pipelines.speech.tts.phonemes import align_words
from talkface.pipelines.speech.tts.piper_files import find_voice, pull_voice
from talkface.pipelines.speech.tts.process import run_in_voice_process
from talkface.pipelines.speech.tts.voice import Utterance, VoiceError

CONVERSION_VERSION = 1  # Raise it when `_convert` changes, so that cached voices are converted again.
NOISE_SAMPLES = 1_000_003  # It is a prime, and more than a sentence draws.
PIPER_EXTRAS = {"pinyin": "zh", "japanese": "ja", "thai": "th"}  # The keys are voices' phoneme types.


@dataclass(frozen=True)
class PiperVoice:
    name: str
    language: str
    espeak_voice: str | None = None  # This reads the text by another language's rules than the voice's own.

    def speak(self, words: Sequence[str], context: Context) -> Utterance:
        path = find_voice(self.name, context.models) or pull_voice(self.name)
        work = partial(_synthesize, path.absolute(), words, self.espeak_voice)
        return run_in_voice_process(work, context)[0]

    def speak_all(self, sentences: Sequence[Sequence[str]], context: Context) -> Iterator[Utterance]:
        return (self.speak(words, context) for words in sentences)


def _synthesize(path: Path, words: Sequence[str], espeak_voice: str | None) -> list[Utterance]:
    voice, name = _load(path), path.stem
    if espeak_voice:
        voice = replace(voice, config=replace(voice.config, espeak_voice=espeak_voice))
    try:
        return [_speak(voice, words)]
    except ImportError as cause:  # Piper imports a language's phonemizer when it first needs it.
        error = VoiceError(f"The voice {name} needs support for its language that is not installed.")
        extra = PIPER_EXTRAS.get(voice.config.phoneme_type.value)
        error.add_note(f"Run `pip install 'piper-tts[{extra}]'`." if extra else f"{cause}.")
        raise error from None
    except Exception as cause:  # Piper, its phonemizers and ONNX Runtime share no base class.
        error = VoiceError(f"The voice {name} cannot read this text.")
        error.add_note(f"{type(cause).__name__}: {cause}")
        raise error from None


def _speak(voice: Any, words: Sequence[str]) -> Utterance:
    rate, known = voice.config.sample_rate, voice.config.phoneme_id_map

    def phonemes_of(text: str) -> list[str]:
        clauses = voice.phonemize(text)
        return [phoneme for clause in clauses for phoneme in (*clause, " ") if phoneme in known][:-1]

    phonemes = phonemes_of("".join(words).strip())
    samples, id_samples = voice.phoneme_ids_to_audio(voice.phonemes_to_ids(phonemes), include_alignments=True)
    # Two ids start the sentence, and then each phoneme has an id and a blank. This finds the time between
    # each two phonemes. For a voice with another scheme of ids, it spreads the phonemes evenly over them.
    edges = np.cumsum(id_samples) / rate
    edges = np.interp(np.linspace(1, len(edges) - 2, len(phonemes) + 1), np.arange(len(edges)), edges)
    spans = align_words(phonemes, [phonemes_of(word.strip()) for word in words])
    return Utterance(samples, rate, [(float(edges[start]), float(edges[stop])) for start, stop in spans])


@lru_cache(maxsize=2)
def _load(path: Path) -> Any:
    import piper

    try:
        config = piper.PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        session = open_session(cached_conversion(path, _convert, f"voice {CONVERSION_VERSION}"))
    except OutputError:
        raise
    except Exception as error:  # protobuf, ONNX Runtime and Piper share no base class.
        raise VoiceError(
            f"{path.name} is damaged, or is not a Piper voice ({type(error).__name__})."
        ) from None
    return piper.PiperVoice(session, config, download_dir=cache_dir("piper"))


def _convert(path: Path) -> bytes:
    """Returns the voice's network, with an output for its phonemes' durations and with fixed noise."""
    import onnx
    from piper.patch_voice_with_alignment import add_alignment_output

    model = onnx.load(path, load_external_data=False)
    if len(model.graph.output) == 1:
        add_alignment_output(model)
    _make_noise_deterministic(model.graph)
    return model.SerializeToString()


def _make_noise_deterministic(graph: Any) -> None:
    """Takes the network's noise from a table, so that a sentence sounds the same whatever came before it."""
    from onnx import helper, numpy_helper

    table = np.random.default_rng(0).standard_normal(NOISE_SAMPLES, np.float32)
    constants = {
        "noise": table,
        "noise_0": np.array(0),
        "noise_1": np.array(1),
        "noise_n": np.array(len(table)),
    }
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "RandomNormalLike":
            like, out = node.input[0], node.output[0]
            steps = [
                helper.make_node("Size", [like], [f"{out}.size"]),
                helper.make_node("Range", ["noise_0", f"{out}.size", "noise_1"], [f"{out}.range"]),
                helper.make_node("Mod", [f"{out}.range", "noise_n"], [f"{out}.places"]),
                helper.make_node("Gather", ["noise", f"{out}.places"], [f"{out}.flat"]),
                helper.make_node("Shape", [like], [f"{out}.shape"]),
                helper.make_node("Reshape", [f"{out}.flat", f"{out}.shape"], [out]),
            ]
            del graph.node[index]
            for step in reversed(steps):
                graph.node.insert(index, step)
