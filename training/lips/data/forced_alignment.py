"""Finds when each letter is spoken, with wav2vec2's speech recognizer."""

import re
from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer, Wav2Vec2ForCTC

from talkface.pipelines.arrays import Doubles, Floats

MODEL = "facebook/wav2vec2-base-960h"
STEP_S = 0.02  # This is the time between the model's outputs.
FIRST_STEP_S = 0.0125  # This is the time of the middle of its first output.
SPECIAL_TOKENS = 4  # The first tokens of its vocabulary are not characters.


@cache
def _recognizer() -> tuple[Any, list[str]]:
    vocabulary = AutoTokenizer.from_pretrained(MODEL).get_vocab()
    return Wav2Vec2ForCTC.from_pretrained(MODEL), sorted(vocabulary, key=vocabulary.__getitem__)


def recognize_letters(samples: Floats) -> tuple[str, Doubles]:
    """Returns the text, with | between words, and the time of each character in seconds."""
    model, alphabet = _recognizer()
    with torch.inference_mode():
        normal = torch.from_numpy((samples - samples.mean()) / samples.std())
        best = model(normal[None].float()).logits[0].argmax(1).numpy()
    starts = np.flatnonzero((best >= SPECIAL_TOKENS) & (best != np.roll(best, 1)))
    return "".join(alphabet[index] for index in best[starts]), FIRST_STEP_S + starts * STEP_S


def find(pattern: str, text: str, times: Doubles) -> Doubles:
    """Returns the time at which each match of a regular expression starts."""
    return times[[match.start() for match in re.finditer(pattern, text)]]


def closures(text: str, times: Doubles) -> Doubles:
    """Returns the times of p, b and m. "ph" is an f, and a doubled letter, "mb" or "mp" is one closure."""
    return find(r"(?:P(?!H)|B|M)(?:\|?(?:P(?!H)|B|M))*", text, times)
