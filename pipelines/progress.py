"""Defines how work reports its progress."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple


class Stage(StrEnum):
    """What the work is doing. Code compares the members; their values are words for people."""

    STARTING = "starting"
    CHECKING = "checking the input"  # Counts seconds.
    READING_AUDIO = "reading the audio"  # Counts seconds.
    SPEAKING = "reading the script aloud"  # Counts sentences.
    TRANSCRIBING = "transcribing"  # Counts seconds.
    DIARIZING = "telling the speakers apart"  # Counts seconds.
    TRANSLATING = "translating"  # Counts sentences.
    MATCHING_VOICES = "choosing voices"  # Counts voices.
    SEPARATING = "removing the old voice"  # Counts seconds.
    MIXING = "mixing the sound"  # Counts seconds.
    TRACKING = "tracking the face"  # Counts seconds.
    LOADING = "loading the engine"
    PREPARING = "collecting mouths"  # Counts seconds.
    RENDERING = "rendering"  # Counts frames.
    CHECKING_ROWS = "checking the rows"  # Counts the rows of a batch.
    EXTRACTING = "extracting"  # Counts pictures or frames.
    SEARCHING = "searching"  # Counts files.


class Progress(NamedTuple):
    stage: Stage
    done: float
    total: float  # This is 0 while it is unknown.


# This is called often, on the caller's thread. To cancel, raise from it: the work stops and cleans up.
OnProgress = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """Does nothing. It is the default callback."""
