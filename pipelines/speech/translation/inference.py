"""Runs a translation model on CTranslate2, in a child process whose memory is free before the render."""

import json
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from talkface.pipelines.errors import LimitError
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.conversion import convert_once
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.paths import cache_dir
from talkface.pipelines.speech.lines import Line

BEAM_SIZE = 4
MAX_SOURCE_TOKENS = 250  # The models were trained on single sentences, and drop parts of a longer text.
MAX_TARGET_TOKENS = 500  # Marian has 512 positions.
# A translation is stopped at this length, which only a model that repeats itself reaches.
MAX_TOKENS_RATIO = 3
MAX_EXTRA_TOKENS = 20
END_TOKEN = "</s>"


class TranslationRequest(NamedTuple):
    folder: Path
    digest: str  # This identifies the folder's content.
    prefix: str
    lines: Sequence[Line]


class _Tokenizer(NamedTuple):
    encode: Callable[[str], list[str]]
    decode: Callable[[list[str]], str]


def is_marian(folder: Path) -> bool:
    return (folder / "source.spm").is_file() and (folder / "target.spm").is_file()


def translate_texts(request: TranslationRequest, on_progress: OnProgress) -> list[str]:
    """Returns the translation of each line. This runs in the child process."""
    model, end = _load_model(request.folder, request.digest)
    tokenizer = _load_tokenizer(request.folder, request.prefix)
    sources = [tokenizer.encode(line.text) + end for line in request.lines]
    for line, tokens in zip(request.lines, sources):
        if len(tokens) > MAX_SOURCE_TOKENS:
            raise LimitError(
                f"The line at {line.start:.1f} s is too long to translate. Divide it into sentences."
            )
    max_tokens = min(MAX_TOKENS_RATIO * max(map(len, sources)) + MAX_EXTRA_TOKENS, MAX_TARGET_TOKENS)
    results = model.translate_batch(
        sources, beam_size=BEAM_SIZE, max_decoding_length=max_tokens, disable_unk=True
    )
    # A model that has nothing to say about a line, such as a lone name, leaves it as it was.
    return [
        tokenizer.decode(result.hypotheses[0]).strip() or line.text
        for line, result in zip(request.lines, results)
    ]


@cache
def _load_model(folder: Path, digest: str) -> tuple[Any, list[str]]:
    """Returns the model, and the tokens that must end each text."""
    import ctranslate2

    if not ctranslate2.contains_model(str(folder)):
        folder = convert_once(cache_dir("translators") / digest, lambda: folder)
    model = ctranslate2.Translator(str(folder), "cpu", compute_type="int8", intra_threads=usable_cpus())
    # A model that was converted straight from Marian adds the token itself.
    adds_end = json.loads((folder / "config.json").read_bytes()).get("add_source_eos")
    return model, [] if adds_end else [END_TOKEN]


@cache
def _load_tokenizer(folder: Path, prefix: str) -> _Tokenizer:
    if is_marian(folder):
        from sentencepiece import SentencePieceProcessor

        source, target = (SentencePieceProcessor(str(folder / name)) for name in ("source.spm", "target.spm"))
        return _Tokenizer(lambda text: prefix.split() + source.encode(text, out_type=str), target.decode)

    from tokenizers import Tokenizer

    t5 = Tokenizer.from_file(str(folder / "tokenizer.json"))
    t5.encode_special_tokens = True  # Otherwise "</s>" in a transcript would end it.
    vocabulary = t5.get_vocab()

    def encode(text: str) -> list[str]:
        # T5 lacks many accented letters, and would drop them from names. It gets the plain letter instead.
        known = (
            letter if letter in vocabulary else unicodedata.normalize("NFD", letter)[0] for letter in text
        )
        return t5.encode(f"{prefix} {''.join(known)}", add_special_tokens=False).tokens

    return _Tokenizer(encode, lambda tokens: t5.decode([vocabulary[token] for token in tokens]))
