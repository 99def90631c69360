"""When each letter is spoken, by wav2vec2's own recogniser."""

import json
import re
from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import Wav2Vec2ForCTC

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.speech import step_times
from talkface.pipelines.runtime.models import locate


@cache
def _recogniser() -> tuple[Any, list[str]]:
    from huggingface_hub import hf_hub_download

    with open(hf_hub_download("facebook/wav2vec2-base-960h", "vocab.json"), "rb") as file:  # noqa: PTH123
        vocabulary = json.load(file)
    return Wav2Vec2ForCTC.from_pretrained(locate("wav2vec2-base-960h")), sorted(
        vocabulary, key=vocabulary.get
    )


def spell(samples: Floats) -> tuple[str, Floats]:
    """The text, with | between words, and the time of each character."""
    model, alphabet = _recogniser()
    with torch.inference_mode():
        normal = torch.from_numpy((samples - samples.mean()) / samples.std())
        best = model(normal[None].float()).logits[0].argmax(1).numpy()
    starts = np.flatnonzero((best > 3) & (best != np.roll(best, 1)))  # the first four are not characters
    return "".join(alphabet[index] for index in best[starts]), step_times(len(best))[starts]


def closures(text: str, times: Floats) -> Floats:
    """When p, b and m are said. "ph" is an f, and a doubled letter, "mb" or "mp" is one closure."""
    return times[[match.start() for match in re.finditer(r"(?:P(?!H)|B|M)(?:\|?(?:P(?!H)|B|M))*", text)]]
