"""Defines a line of speech. Scripts, transcripts and captions are all lists of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.options.motion import ExpressionName


class Word(NamedTuple):
    text: str  # It starts with a space, unless it is joined to the word before it.
    start: float  # Times are in seconds from the start of the speech.
    end: float


class LineAudio(NamedTuple):
    samples: Pcm16  # They are mono.
    sample_rate: int


class ExpressionTag(NamedTuple):
    """A change of expression. It is tied to a word, so it stays in place when a line is moved or sped up."""

    name: ExpressionName
    word: int  # This is the index of the word that follows it. If none does, it is the number of words.
    pause_seconds: float = 0  # The script's pause tags put this much silence between it and that word.


@dataclass(frozen=True)
class Line:
    """A stretch of speech by one speaker. It is usually a sentence, and in captions it is a cue."""

    text: str  # This is the text as it was written, which may differ from how it is said.
    start: float
    end: float
    words: Sequence[Word] = ()
    speaker: str | None = None
    # A line holds audio only on its way from a voice, so that a list of lines stays small.
    audio: LineAudio | None = field(default=None, compare=False, repr=False)
    language: str | None = None  # This is the language that was spoken, if the line was transcribed.
    expressions: Sequence[ExpressionTag] = ()  # These are a script's tags, in order.

    @classmethod
    def from_words(cls, words: Sequence[Word]) -> Self:
        return cls("".join(word.text for word in words).strip(), words[0].start, words[-1].end, words)

    def shifted(self, seconds: float) -> Self:
        words = [Word(word.text, word.start + seconds, word.end + seconds) for word in self.words]
        return replace(self, start=self.start + seconds, end=self.end + seconds, words=words)


def expression_changes(lines: Iterable[Line]) -> list[tuple[float, ExpressionName]]:
    """Returns the time in seconds and the name of each expression tag in the lines, in order."""
    return [
        ((line.words[word].start if word < len(line.words) else line.end) - pause_seconds, name)
        for line in lines
        for name, word, pause_seconds in line.expressions
    ]
