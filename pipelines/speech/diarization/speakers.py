"""Diarization: works out who says each line, from the voices alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.progress import Stage
from talkface.pipelines.speech.diarization.clustering import find_speakers
from talkface.pipelines.speech.diarization.encoder import SpeakerEncoder, Windows
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.viterbi import best_path

# A word's evidence for a speaker is its cosine to them times its length in seconds.
CHANGE_COST = 0.1  # A change of speaker inside a line costs this much evidence.


def diarize(
    speech: Speech, lines: Sequence[Line], count: int | None = None, context: Context = Context()
) -> list[Line]:
    """Returns the lines with speakers, who are "Speaker 1", "Speaker 2"... in order of first speech.

    The number of speakers is estimated, unless `count` gives it. A line that has word times is split where
    its speaker changes.
    """
    encoder, windows = SpeakerEncoder(), []
    for line in lines:
        context.report(Stage.DIARIZING, min(line.start, speech.seconds), speech.seconds)
        windows.append(encoder.embed_line(speech, line))
    return assign_speakers(lines, windows, count)


def assign_speakers(lines: Sequence[Line], windows: Sequence[Windows], count: int | None) -> list[Line]:
    """Does the rest of `diarize`, once each line has been embedded."""
    speakers = find_speakers(windows, count)
    names: dict[int, str] = {}
    named: list[Line] = []
    for line, line_windows in zip(lines, windows):
        if not line_windows.seconds:  # A subtitle over silence goes to whoever spoke last.
            named.append(replace(line, speaker=named[-1].speaker if named else _name(1)))
            continue
        for turn, speaker in _split_into_turns(line, line_windows, speakers):
            named.append(replace(turn, speaker=names.setdefault(speaker, _name(len(names) + 1))))
    return named


def _name(number: int) -> str:
    return f"Speaker {number}"


def _split_into_turns(line: Line, windows: Windows, speakers: Floats) -> Iterator[tuple[Line, int]]:
    """Yields each part of the line that one person says, with that person's index in `speakers`."""
    cosines = windows.embeddings @ speakers.T  # [windows, speakers]
    path = []
    if line.words:
        starts, ends = np.array([(word.start, word.end) for word in line.words]).T
        at_words = np.array([np.interp((starts + ends) / 2, windows.times, column) for column in cosines.T])
        path = best_path((at_words * (ends - starts)).T, CHANGE_COST)
    if len(set(path)) < 2:
        yield line, int(cosines.sum(axis=0).argmax())
        return
    for speaker, pairs in groupby(zip(line.words, path), key=lambda pair: pair[1]):
        yield replace(Line.from_words([word for word, _ in pairs]), language=line.language), speaker
