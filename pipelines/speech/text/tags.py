"""Reads the tags with which an author directs a speaker, such as [pause 2s] and [happy]."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple, cast, get_args

import regex

from talkface.pipelines.options.motion import ExpressionName
from talkface.pipelines.speech.lines import Line, expression_changes
from talkface.pipelines.speech.text.readings import ScriptError

MAX_PAUSE_SECONDS = 60
DEFAULT_PAUSE_SECONDS = 1  # This is the length of a [pause] that gives none.
MIN_TYPO_SIMILARITY = 0.8  # This is difflib's ratio for one wrong letter in five.

EXPRESSIONS = get_args(ExpressionName)
OTHER_NAMES_FOR_PAUSE = ("break", "wait", "silence", "sleep", "delay")
NOT_TYPOS = ("cause", "applause", "clause", "use", "series", "neural", "concern", "nappy", "harpy", "hippy")

BRACKETS = regex.compile(r"\[([^\[\]]{1,60})\]|\[(?i:(\s{0,9}pause\b[^\[\]]{0,12}))")
PAUSE = regex.compile(
    r"pause(?:[\s:=]*(?P<amount>\d+(?:[.,]\d{1,2})?|\d*\.\d+)\s*(?P<unit>ms|s|secs?|seconds?))?", regex.I
)
DURATION = regex.compile(r"[\s:=]*[\d.,]+\s*(ms|s|secs?|seconds?)")


class Tag(NamedTuple):
    """A pause, or else a change of expression."""

    pause_seconds: float = 0
    expression: ExpressionName | None = None


def split_at_tags(text: str) -> list[str | Tag]:
    """Returns the pieces of the text and the tags between them, in order.

    Raises a `ScriptError` for what looks like a tag and is none. Other brackets are text.
    """
    pieces: list[str | Tag] = []
    start = 0
    for brackets in BRACKETS.finditer(text):
        if brackets[2]:
            raise ScriptError(f"The tag {brackets[0].strip()} needs a closing bracket, as in [pause 2s].")
        if tag := _read_tag(brackets[1].strip().lower()):
            pieces += [text[start : brackets.start()], tag]
            start = brackets.end()
        else:
            _refuse_lookalike(brackets[0])
    return [*pieces, text[start:]]


def check_pause(seconds: float) -> float:
    if seconds > MAX_PAUSE_SECONDS:
        raise ScriptError(f"The script has a pause of {seconds:g} s, and the limit is {MAX_PAUSE_SECONDS} s.")
    return seconds


def refuse_expressions(lines: Iterable[Line] | None, reason: str) -> None:
    """Raises a `ScriptError` if a script asks for an expression. `reason` says why it cannot be shown."""
    for _, name in expression_changes(lines or ()):
        if name != "neutral":
            raise ScriptError(f"The script has the tag [{name}], but {reason}. Remove the tag.")


def _read_tag(inside: str) -> Tag | None:
    if inside in EXPRESSIONS:
        return Tag(expression=cast(ExpressionName, inside))
    pause = PAUSE.fullmatch(inside)
    return Tag(_seconds(pause)) if pause else None


def _seconds(pause: regex.Match) -> float:
    if not pause["amount"]:
        return DEFAULT_PAUSE_SECONDS
    amount = float(pause["amount"].replace(",", "."))
    return amount / 1000 if pause["unit"].lower() == "ms" else amount


def _refuse_lookalike(tag: str) -> None:
    inside = tag[1:-1].strip().lower()
    name, rest = regex.fullmatch(r"/?(\p{L}*)(.*)", inside, regex.DOTALL).groups()
    advice = f"To have it read aloud, write \\{tag}."
    has_duration = bool(DURATION.fullmatch(rest))
    is_typo = name not in NOT_TYPOS and get_close_matches(
        name, ["pause", *EXPRESSIONS], 1, MIN_TYPO_SIMILARITY
    )
    is_pause = "pause" in regex.findall(r"\p{L}+", inside) or (name in OTHER_NAMES_FOR_PAUSE and has_duration)
    if is_pause or (is_typo and not regex.search(r"\p{L}{2}", "" if has_duration else rest)):
        tags = ", ".join(f"[{name}]" for name in EXPRESSIONS)
        raise ScriptError(
            f"{tag} is not a tag. A pause is written [pause 2s] or [pause 500ms], "
            f"and the expressions are {tags}. {advice}"
        )
