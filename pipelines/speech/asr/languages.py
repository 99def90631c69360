"""Language identification: divides a recording into spans that are each in one language.

Whisper transcribes in one language at a time, and translates or drops speech in any other.
Only the transcription's child process imports this.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.vad import VadOptions, get_speech_timestamps

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.speech.viterbi import best_path

# The language can change only between utterances, so they are cut at short pauses.
UTTERANCE_VAD = VadOptions(min_silence_duration_ms=200, max_speech_duration_s=10, speech_pad_ms=100)
# An utterance's evidence is its log probability times its length in seconds, and a change of language
# costs this much of it. So a short or doubtful utterance takes the language of its neighbours.
CHANGE_COST = 6.0
MIN_PROBABILITY = 1e-3  # Whisper can be sure and wrong, so no language is ever ruled out.
# Whisper needs some silence after an utterance. Its usual 30 s window would take several times as long.
PADDING_SECONDS = 3


class LanguageSpan(NamedTuple):
    """A stretch of a recording that is in one language. Its bounds are in samples."""

    start: int
    stop: int
    language: str


def find_utterances(samples: Floats) -> list[tuple[int, int]]:
    """Returns the first sample of each stretch of speech, and the one after its last."""
    return [(span["start"], span["end"]) for span in get_speech_timestamps(samples, UTTERANCE_VAD)]


def split_by_language(
    model: WhisperModel,
    samples: Floats,
    utterances: list[tuple[int, int]],
    previous: str | None,
    on_reached: Callable[[int], None],
) -> list[LanguageSpan]:
    """Returns spans that cover `samples`, and tells `on_reached` of the sample that it has come to.

    `previous` is the language that was being spoken before.
    """
    evidence = []
    for start, stop in utterances:
        evidence.append(_evidence(model, samples[start:stop]))
        on_reached(stop)
    languages = _most_likely_sequence(evidence, previous)
    changes = [index for index in range(1, len(languages)) if languages[index] != languages[index - 1]]
    pauses = [(utterances[index - 1][1] + utterances[index][0]) // 2 for index in changes]
    edges = pairwise([0, *pauses, len(samples)])
    return [LanguageSpan(start, stop, languages[index]) for (start, stop), index in zip(edges, [0, *changes])]


def _evidence(model: WhisperModel, utterance: Floats) -> dict[str, float]:
    """Returns the evidence for each language."""
    encoding = model.encode(model.feature_extractor(np.pad(utterance, (0, PADDING_SECONDS * SAMPLE_RATE))))
    seconds = len(utterance) / SAMPLE_RATE
    return {
        token.strip("<|>"): seconds * np.log(max(probability, MIN_PROBABILITY))
        for token, probability in model.model.detect_language(encoding)[0]
    }


def _most_likely_sequence(evidence: list[dict[str, float]], previous: str | None) -> list[str]:
    """Chooses each utterance's language."""
    languages = list(evidence[0])
    scores = np.array([[utterance[language] for language in languages] for utterance in evidence])
    if previous:
        scores[0, languages.index(previous)] += CHANGE_COST
    return [languages[index] for index in best_path(scores, CHANGE_COST)]
