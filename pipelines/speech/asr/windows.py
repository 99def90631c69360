"""Divides speech into the windows that Whisper reads at once, at pauses.

Left to itself, Whisper starts each window where it guesses that a word ended. That drops or invents a word
whenever the guess is a little off.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from talkface.pipelines.media.audio.decode import SAMPLE_RATE

MAX_WINDOW_SECONDS = 29  # Whisper takes 30 s, which must include some silence at each end.
SEARCH_SECONDS = 10  # A window ends at the longest pause that is within this time of its limit.
MAX_KEPT_PAUSE_SECONDS = 2.2  # faster-whisper shortens any longer pause before Whisper hears it.


class Window(NamedTuple):
    """These are in samples."""

    start: int
    stop: int
    speech_stop: int  # Its last utterance ends here.


def split_into_windows(utterances: Sequence[tuple[int, int]], start: int, stop: int) -> Iterator[Window]:
    """Covers samples `start` to `stop`, given the start and stop of every utterance in the recording."""
    starts, stops = np.array([each for each in utterances if start <= each[0] < stop]).reshape(-1, 2).T
    pauses = starts[1:] - stops[:-1]
    kept_pauses = np.append(np.minimum(pauses, MAX_KEPT_PAUSE_SECONDS * SAMPLE_RATE), 0)
    heard_seconds = (stops - starts + kept_pauses) / SAMPLE_RATE
    first = 0
    while first < len(starts):
        lengths = np.cumsum(heard_seconds[first:]) - kept_pauses[first:] / SAMPLE_RATE
        fitting = max(int(np.searchsorted(lengths, MAX_WINDOW_SECONDS, "right")), 1)
        if first + fitting == len(starts):
            yield Window(start, stop, int(stops[-1]))
            return
        too_short = min(int(np.searchsorted(lengths, MAX_WINDOW_SECONDS - SEARCH_SECONDS)), fitting - 1)
        last = first + too_short + int(pauses[first + too_short : first + fitting].argmax())
        middle = int(stops[last] + pauses[last] // 2)
        yield Window(start, middle, int(stops[last]))
        start, first = middle, last + 1
