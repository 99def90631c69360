"""Defines the rules that say how a stretch of written text is read aloud."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Each of these characters counts as a word.

Match = regex.Match


class Reading(NamedTuple):
    start: int  # These are indices into the text.
    stop: int
    spoken: str


Rule = Callable[[str], Iterable[Reading]]


def rule(pattern: str) -> Callable[[Callable[[Match], str | None]], Rule]:
    """Makes a rule from a function that returns what is said for a match, or None to leave it alone.

    A pattern looks at its context with lookarounds, so that other rules can still read that context.
    Every repetition in it is bounded or possessive, which keeps the time linear in the text's length.
    """
    compiled = regex.compile(pattern, regex.V1)

    def decorate(read: Callable[[Match], str | None]) -> Rule:
        def find(text: str) -> Iterator[Reading]:
            for match in compiled.finditer(text):
                if (spoken := read(match)) is not None:
                    yield Reading(match.start(), match.end(), spoken)

        return find

    return decorate


def fixed_rule(pattern: str, spoken: str) -> Rule:
    """Makes a rule that says the same words for every match."""
    return rule(pattern)(lambda _: spoken)


def one_of(words: Iterable[str]) -> str:
    """Returns a pattern that matches the longest of the words."""
    return f"(?:{'|'.join(map(regex.escape, sorted(words, key=len, reverse=True)))})"


def apply_rules(text: str, rules: Iterable[Rule]) -> list[Reading]:
    """Returns the readings of the text. Every rule sees it as written, and the first to read a part wins."""
    readings, is_read = [], bytearray(len(text))
    for find in rules:
        for reading in find(text):
            if not any(is_read[reading.start : reading.stop]):
                is_read[reading.start : reading.stop] = b"\1" * (reading.stop - reading.start)
                readings.append(reading)
    return readings
