"""Defines the rules that say how a stretch of written text is read aloud."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

import regex

from talkface.pipelines.errors import InputError

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Each of these characters counts as a word.

# These find signs that mean the same in every language.
CLOSE_TO_NUMBER = r"(?= ?[-\u2212]?\p{Sc}?[.,]?[\d¼-¾])"
MINUS = (
    r"(?<![\w%°)\]/.\u2013\u2014-]|\d )[-\u2013\u2012](?=\p{Sc}?[.,]?[\d¼-¾])"  # -5, -$5
    r"|(?<=\d |\d[\u2013-])-(?=\d)"  # The second sign of "-5 -10".
)
# A word in angle brackets is no comparison.
LESS_THAN = rf"<{CLOSE_TO_NUMBER}|(?<=[\w%)] )<(?= )|(?<=\w)<(?=\w{{1,20}}+(?!>))"
GREATER_THAN = rf">{CLOSE_TO_NUMBER}|(?<=[\w%)] )>(?= )|(?<=(?<![<\w])\w{{1,20}})>(?=\w)"

Match: TypeAlias = regex.Match


class ScriptError(InputError):
    code = "bad_script"


class Reading(NamedTuple):
    start: int  # These are indices into the text.
    stop: int
    spoken: str


# A rule takes the text and a flag for each character, which is set if an earlier rule has read it.
Rule = Callable[[str, bytearray], Iterable[Reading]]


def lazy_pattern(pattern: str, flags: int = 0) -> Callable[[], regex.Pattern[str]]:
    """Returns a function that compiles a pattern on first use. Long ones would slow every command's start."""
    return cache(lambda: regex.compile(pattern, flags))


def rule(*patterns: str) -> Callable[[Callable[[Match], str | None]], Rule]:
    """Makes a rule from a function that returns what is said for a match, or None to leave it alone.

    The patterns are alternatives. Each looks at its context with lookarounds, so that other rules can still
    read that context. Every repetition is bounded or possessive, which keeps the time linear.
    """
    compiled = lazy_pattern("|".join(patterns), regex.V1)

    def decorate(read: Callable[[Match], str | None]) -> Rule:
        def find(text: str, is_read: bytearray) -> Iterator[Reading]:
            for match in compiled().finditer(text):
                is_free = not any(is_read[match.start() : match.end()])
                if is_free and (spoken := read(match)) is not None:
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
        for reading in find(text, is_read):
            if not any(is_read[reading.start : reading.stop]):
                is_read[reading.start : reading.stop] = b"\1" * (reading.stop - reading.start)
                readings.append(reading)
    return readings
