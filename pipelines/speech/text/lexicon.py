"""Reads pronunciations from the `pronounce` option and from a lexicon file, and finds them in a script."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import regex

from talkface.pipelines.media.text import read_text
from talkface.pipelines.options.speech import (
    MAX_PRONUNCIATION_CHARACTERS,
    MAX_PRONUNCIATIONS,
    PRONUNCIATION,
    VoiceOptions,
)
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.speech.text.readings import UNSPACED, Reading

MAX_BYTES = 2**20
SEPARATORS = "\t=;,"  # The first of these that the first line holds divides every line.
# A first row with one of these is a spreadsheet's header, in which it names the column of spellings.
HEADER = re.compile(r"spelling|respelling|pronunciation|pronounced?|say it as|spoken|sounds like", re.I)
# A pronunciation matches whole pieces, so that "Ann" is found in "Ann's" and not in "Anna".
PIECE = regex.compile(rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]+|\s+|.", regex.V1)

OptionsT = TypeVar("OptionsT", bound=VoiceOptions)


def with_lexicon(options: OptionsT, path: Path | None) -> OptionsT:
    """Returns the options with the file's pronunciations before their own, which therefore win."""
    if not path:
        return options
    return options.model_copy(update={"pronounce": [*read_lexicon(path), *options.pronounce]})


def read_lexicon(path: Path) -> list[str]:
    """Returns each WORD=SPELLING of a file that has one on each line, or that has two columns."""
    text = read_text(path, MAX_BYTES)
    if "\0" in text or text.lstrip().startswith(("<", "{")):
        raise unreadable_error(path, "a lexicon must be plain text, with WORD=SPELLING on each line")
    entries: list[str] = []
    for number, cells in _rows(text):
        if len(entry := "=".join(cells)) > MAX_PRONUNCIATION_CHARACTERS:
            raise unreadable_error(path, f"line {number} has over {MAX_PRONUNCIATION_CHARACTERS} characters")
        if len(cells) != 2 or not re.fullmatch(PRONUNCIATION, entry):
            raise unreadable_error(path, f"line {number} must be WORD=SPELLING, or have those two columns")
        entries.append(entry)
    if not 0 < len(entries) <= MAX_PRONUNCIATIONS:
        raise unreadable_error(path, f"a lexicon must have from 1 to {MAX_PRONUNCIATIONS:,} pronunciations")
    return entries


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each line's number and filled cells. Under a header, those are the word and the spelling."""
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if not line.startswith("# ")]
    first = next((line for _, line in lines if line.strip()), "")
    separator = next((each for each in SEPARATORS if each in first), SEPARATORS[0])
    rows = [(number, cells) for number, line in lines if any(cells := _cells(line, separator))]
    header = rows[0][1] if rows else []
    spelling = next((index for index, name in enumerate(header) if HEADER.fullmatch(name)), None)
    word = next((index for index, name in enumerate(header) if name and index != spelling), None)
    for number, cells in rows if spelling is None or word is None else rows[1:]:
        if spelling is not None and word is not None:
            cells = cells[word : word + 1] + cells[spelling : spelling + 1]
        yield number, [cell for cell in cells if cell]


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:  # A cell is far too long.
        return [line]


class Lexicon:
    """Finds the words and phrases that have a pronunciation.

    One that is all in lower case matches in any case. One with a capital matches as it is written and in
    capitals, so that "US" and "Reading" leave "us" and "reading" alone.
    """

    def __init__(self, entries: Sequence[str]) -> None:
        self._spellings: dict[str, str] = {}
        self._prefixes: set[str] = set()  # These are in lower case, and end with a whole piece.
        for entry in entries:
            word, _, spelling = unicodedata.normalize("NFC", entry).partition("=")
            pieces = [_comparable(piece) for piece in PIECE.findall(word.strip())]
            self._prefixes.update(prefix.lower() for prefix in accumulate(pieces))
            self._spellings["".join(pieces)] = spelling.strip()
        self._spellings = {word.upper(): said for word, said in self._spellings.items()} | self._spellings

    def find(self, text: str, is_read: bytearray) -> Iterator[Reading]:
        """Yields every match, from left to right. Of those that start together, the longest comes first."""
        pieces = list(PIECE.finditer(text)) if self._spellings else []
        for first, start in enumerate(pieces):
            phrase, matches = "", []
            for index in range(first, len(pieces)):
                phrase += _comparable(pieces[index][0])
                if phrase.lower() not in self._prefixes:
                    break
                if spelling := self._spellings.get(phrase) or self._spellings.get(phrase.lower()):
                    matches.append(Reading(start.start(), pieces[index].end(), spelling))
            yield from reversed(matches)


@lru_cache(maxsize=1)
def make_lexicon(entries: tuple[str, ...]) -> Lexicon:
    """Keeps the last lexicon, because subtitles and live sessions are read one line at a time."""
    return Lexicon(entries)


def _comparable(piece: str) -> str:
    return " " if piece.isspace() else piece.replace("\u2019", "'")
