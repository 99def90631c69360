"""Defines a transcript, and formats it as JSON, subtitles or plain text."""

import json
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from talkface.pipelines.options.transcription import TranscriptFormat
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.subtitles.cues import make_cues
from talkface.pipelines.speech.subtitles.files import format_subtitles
from talkface.pipelines.speech.text.script import WORD

VERSION = 1  # This is the version of the JSON format.
TIME_DECIMALS = 3


@dataclass(frozen=True)
class Transcript:
    lines: list[Line]  # Each is a sentence, or one speaker's part of a sentence.
    seconds: float  # This is the length of the recording.
    language: str | None  # This is the language that is spoken for longest, or None if nobody speaks.
    translated_into: str | None = None

    @property
    def speakers(self) -> list[str]:
        """The speakers' names, in the order in which they first speak."""
        return list(dict.fromkeys(line.speaker for line in self.lines if line.speaker))

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "seconds": round(self.seconds, TIME_DECIMALS),
            "language": self.language,
            "translated_into": self.translated_into,
            "speakers": self.speakers,
            "lines": [
                _timed_text(line)
                | {
                    "speaker": line.speaker,
                    "language": line.language,
                    "words": [*map(_timed_text, line.words)],
                }
                for line in self.lines
            ],
        }

    def to_text(self, format: TranscriptFormat) -> str:
        """Returns the content of a file in this format."""
        if format == "json":
            return json.dumps(self.to_dict(), ensure_ascii=False, indent=1) + "\n"
        if format == "txt":
            return "\n".join(
                _paragraph(speaker, list(turn)) for speaker, turn in groupby(self.lines, _speaker)
            )
        cues = make_cues([*map(with_words, self.lines)], self.seconds, with_speakers=True)
        return format_subtitles(cues, format)


def _timed_text(item: Line | Word) -> dict[str, Any]:
    return {
        "text": item.text,
        "start": round(item.start, TIME_DECIMALS),
        "end": round(item.end, TIME_DECIMALS),
    }


def _speaker(line: Line) -> str | None:
    return line.speaker


def _paragraph(speaker: str | None, lines: list[Line]) -> str:
    return (f"{speaker}: " if speaker else "") + "".join(f"{line.text}\n" for line in lines)


def with_words(line: Line) -> Line:
    """Shares the time of a line that has no word times among its words, so that it can be cut into cues."""
    if line.words or not line.text:
        return line
    pace = (line.end - line.start) / len(line.text)  # This is in seconds for each character.
    words = [
        Word(match[0], line.start + pace * match.start(), line.start + pace * match.end())
        for match in WORD.finditer(line.text)
    ]
    return replace(line, words=words)
