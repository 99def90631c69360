"""Chooses the stock voice that sounds most like each speaker. No voice is cloned."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import scipy  # Its submodules are slow to import, and load only when they are first used.

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.progress import Stage
from talkface.pipelines.speech.diarization.encoder import (
    EMBEDDING_SIZE,
    NETWORK,
    SpeakerEncoder,
    mean_embedding,
)
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.tts.voice import Voice

STOCK_EMBEDDINGS = NETWORK.with_name("stock_voices.npz")
MAX_LINES = 20  # A speaker is judged by this many of their longest lines.
# Every voice can read digits, and reads them in its own language.
SAMPLE_TEXT = "365 27 12, 5608 93."


def nearest_voices(
    speech: Speech, lines: Sequence[Line], candidates: Sequence[Voice], context: Context = Context()
) -> dict[str | None, str]:
    """Returns the name of a voice for each `Line.speaker`. They all differ, if there are enough candidates.

    The lines have the times of `speech`. Kokoro's voices have bundled embeddings, and any other speaks a
    short sample first.
    """
    encoder = SpeakerEncoder()
    with np.load(STOCK_EMBEDDINGS) as bundled:
        voices = []
        for done, voice in enumerate(candidates):
            context.report(Stage.MATCHING_VOICES, done, len(candidates))
            voices.append(
                bundled[voice.name] if voice.name in bundled else embed_voice(encoder, voice, context)
            )
    lines_of = defaultdict(list)
    for line in lines:
        lines_of[line.speaker].append(line)
    if not lines_of:
        return {}
    cosines = (
        np.array([_embed_speaker(encoder, speech, own) for own in lines_of.values()]) @ np.array(voices).T
    )
    choices = cosines.argmax(axis=1)  # This remains only for those who are left without a voice of their own.
    speakers, distinct = scipy.optimize.linear_sum_assignment(cosines, maximize=True)
    choices[speakers] = distinct
    return {speaker: candidates[choice].name for speaker, choice in zip(lines_of, choices)}


def embed_voice(encoder: SpeakerEncoder, voice: Voice, context: Context) -> Floats:
    """Returns the embedding of a sample that the voice speaks."""
    from scipy.signal import resample_poly  # It is slow to import, and bundled voices do not need it.

    utterance = voice.speak([f" {word}" for word in SAMPLE_TEXT.split()], context)
    samples = resample_poly(utterance.samples, SAMPLE_RATE, utterance.sample_rate)
    return mean_embedding(encoder.embed(samples).embeddings)


def _embed_speaker(encoder: SpeakerEncoder, speech: Speech, lines: Sequence[Line]) -> Floats:
    """Returns the embedding of a speaker's lines. For silence it is equally far from every voice."""
    longest = sorted(lines, key=lambda line: line.start - line.end)[:MAX_LINES]
    embeddings = np.concatenate([encoder.embed_line(speech, line).embeddings for line in longest])
    return mean_embedding(embeddings) if len(embeddings) else np.zeros(EMBEDDING_SIZE, np.float32)
