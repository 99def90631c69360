"""Defines what a voice is: text goes in, and audio and word times come out."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, ModelError


class Utterance(NamedTuple):
    samples: Floats  # They are mono, and may be at any level.
    sample_rate: int
    word_times: list[tuple[float, float]]  # These are each word's start and end, in seconds.


class Voice(Protocol):
    """A voice that has been validated. It loads or downloads its model when it first speaks."""

    @property
    def name(self) -> str: ...

    @property
    def language(self) -> str:
        """The code of its language without a region, such as en."""

    def speak(self, words: Sequence[str], context: Context) -> Utterance:
        """Says one sentence, and returns a start and an end for each of `words`.

        A word starts with a space, unless it is joined to the one before it. It may be several words when
        it is spoken, as "five dollars" is.
        """


class VoiceError(InputError, ModelError):
    """The voice that was asked for cannot be used on this machine, though another may work."""

    code = "voice_unavailable"
