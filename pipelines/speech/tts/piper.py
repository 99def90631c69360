"""Runs a Piper voice. Piper is under the GPL and keeps global state, so only a child process calls this."""

import json
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import OutputError
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.model_cache import cached_conversion
from talkface.pipelines.runtime.paths import cache_dir
from talkface.pipelines.speech.tts.voices import VoiceError

VERSION = 1  # of what `_convert` makes
NOISE_SAMPLES = 1_000_003  # a prime, and more than a sentence draws
PEAK = 0.9  # of each sentence, which leaves the encoder some headroom
PIPER_EXTRAS = {"pinyin": "zh", "japanese": "ja", "thai": "th"}  # by a voice's phoneme type
NOT_SOUNDS = set(" ,.;:!?\u02c8\u02cc")  # with the marks of stress, which a word has only in some places


class Request(NamedTuple):
    voice: Path
    words: list[str]  # of one sentence, each after a space if it has one


class Utterance(NamedTuple):
    samples: Floats
    rate: int
    spans: list[tuple[float, float]]  # each word's start and end, in seconds


def synthesize(request: Request, on_progress: OnProgress) -> Utterance:
    voice, name = _load(request.voice), request.voice.stem
    try:
        return _speak(voice, request.words)
    except ImportError as cause:  # Piper imports a language's phonemizer when it first needs it
        error = VoiceError(f"The voice {name} needs support for its language that is not installed.")
        extra = PIPER_EXTRAS.get(voice.config.phoneme_type.value)
        error.add_note(f"Run `pip install 'piper-tts[{extra}]'`." if extra else f"{cause}.")
        raise error from None
    except Exception as cause:  # Piper, its phonemizers and ONNX Runtime share no base
        error = VoiceError(f"The voice {name} cannot read this text.")
        error.add_note(f"{type(cause).__name__}: {cause}")
        raise error from None


def _speak(voice: Any, words: list[str]) -> Utterance:
    rate, known = voice.config.sample_rate, voice.config.phoneme_id_map

    def phonemes_of(text: str) -> list[str]:
        clauses = voice.phonemize(text)
        return [phoneme for clause in clauses for phoneme in (*clause, " ") if phoneme in known][:-1]

    phonemes = phonemes_of("".join(words).strip())
    samples, id_samples = voice.phoneme_ids_to_audio(voice.phonemes_to_ids(phonemes), include_alignments=True)
    samples *= PEAK / max(np.abs(samples).max(), 0.01)
    # After two for the start, a phoneme has its own id and a blank. Other schemes are spread evenly.
    edges = np.cumsum(id_samples) / rate
    edges = np.interp(np.linspace(1, len(edges) - 2, len(phonemes) + 1), np.arange(len(edges)), edges)
    spans = word_spans(phonemes, [phonemes_of(word.strip()) for word in words])
    return Utterance(samples, rate, [(float(edges[start]), float(edges[stop])) for start, stop in spans])


def word_spans(sentence: list[str], words: list[list[str]]) -> list[tuple[int, int]]:
    """Where each word's phonemes lie in the sentence's, in which words fuse and weaken."""
    places = [index for index, phoneme in enumerate(sentence) if phoneme not in NOT_SOUNDS]
    if not places:
        return [(0, 0)] * len(words)
    sounds = [[phoneme for phoneme in word if phoneme not in NOT_SOUNDS] for word in words]
    alone = [phoneme for word in sounds for phoneme in word]
    matcher = SequenceMatcher(None, alone, [sentence[index] for index in places], autojunk=False)
    corners = np.array([(0, 0), *((code[2], code[4]) for code in matcher.get_opcodes())])
    bounds = np.interp(np.cumsum([0, *map(len, sounds)]), *corners.T).round().astype(int)
    starts, ends = [*places, places[-1] + 1], [0, *(place + 1 for place in places)]
    return [
        (starts[first], ends[stop]) if first < stop else (ends[stop], ends[stop])
        for first, stop in pairwise(bounds)
    ]


@lru_cache(maxsize=2)
def _load(path: Path) -> Any:
    from piper import PiperConfig, PiperVoice

    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        session = open_session(cached_conversion(path, _convert, f"voice {VERSION}"))
    except OutputError:
        raise
    except Exception as error:  # protobuf, ONNX Runtime and Piper share no base
        raise VoiceError(
            f"{path.name} is damaged, or is not a Piper voice ({type(error).__name__})."
        ) from None
    return PiperVoice(session, config, download_dir=cache_dir("piper"))


def _convert(path: Path) -> bytes:
    import onnx
    from piper.patch_voice_with_alignment import add_alignment_output

    model = onnx.load(path, load_external_data=False)
    if len(model.graph.output) == 1:
        add_alignment_output(model)
    _fix_noise(model.graph)
    return model.SerializeToString()


def _fix_noise(graph: Any) -> None:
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
