"""Defines what a voice is: text goes in, and audio and word times come out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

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

    def speak_all(self, sentences: Sequence[Sequence[str]], context: Context) -> Iterator[Utterance]:
        """Yields what `speak` would return for each sentence. The voice may work on several at once."""


class VoiceError(InputError, ModelError):
    """The voice that was asked for cannot be used on this machine, though another may work."""

    code = "voice_unavailable"


@dataclass(frozen=True)
class VoiceInfo:
    """What a list of voices says about one of them."""

    name: str
    label: str  # This is a name for people to read, such as "Heart".
    locale: str | None  # It is a language with any region, such as en_US. It is None if it is not known.
    sex: Literal["female", "male"] | None
    family: Literal["piper", "kokoro", "service"]
    group: str  # A menu shows it under this heading, which is usually its language in English.
    downloaded: bool
    megabytes: int | None = None  # This is the size of its download.


def fetch_error(name: str, cause: ModelError) -> VoiceError:
    error = VoiceError(f"The voice {name} is not installed and could not be fetched.")
    error.add_note(str(cause))
    return error
