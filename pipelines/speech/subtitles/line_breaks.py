"""Finds where a caption may break in Chinese, Japanese and Thai, which have no spaces between words.

A script and Whisper both give such text in pieces that are not words, often of one character.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import budoux
import numpy as np
import regex

from talkface.pipelines.speech.lines import Word

# The first that matches is used. Japanese has Han characters too, so it comes before Chinese.
PARSERS = {
    r"\p{Thai}": cache(budoux.load_default_thai_parser),
    r"[\p{Hiragana}\p{Katakana}]": cache(budoux.load_default_japanese_parser),
    r"\p{Han}": cache(budoux.load_default_simplified_chinese_parser),
}
MAX_PHRASE_GRAPHEMES = 20  # A longer phrase may not fit on a row, so it is cut.
PHRASE_PART = regex.compile(rf"\X{{1,{MAX_PHRASE_GRAPHEMES}}}\p{{P}}*")


def join_into_phrases(words: Sequence[Word]) -> Iterator[Word]:
    """Regroups a sentence's unspaced text, so that a row may break after any word that is returned."""
    pieces: list[Word] = []
    for word in words:
        if pieces and word.text.startswith(" "):
            yield from _split_into_phrases(pieces)
            pieces = []
        pieces.append(word)
    yield from _split_into_phrases(pieces)


def _split_into_phrases(pieces: list[Word]) -> Iterator[Word]:
    """Splits text that has no space inside it. Each piece's time is shared evenly among its characters."""
    text = "".join(word.text for word in pieces)
    load_parser = next((load for script, load in PARSERS.items() if regex.search(script, text)), None)
    if not load_parser:
        yield from pieces
        return
    edges = [np.linspace(word.start, word.end, len(word.text) + 1).tolist() for word in pieces]
    starts = [seconds for times in edges for seconds in times[:-1]]
    ends = [seconds for times in edges for seconds in times[1:]]
    first = 0
    for phrase in load_parser().parse(text.lstrip()):
        for part in PHRASE_PART.findall(phrase):
            stop = text.index(part, first) + len(part)
            yield Word(text[first:stop], starts[first], ends[stop - 1])
            first = stop
