"""Reads the tags with which an author directs a voice, such as [pause 2s]."""

from difflib import get_close_matches

import regex

from talkface.pipelines.speech.text.readings import ScriptError

MAX_PAUSE_SECONDS = 60
DEFAULT_PAUSE_SECONDS = 1  # This is the length of a [pause] that gives none.
MIN_TYPO_SIMILARITY = 0.8  # This is difflib's ratio for one wrong letter in five.

EXPRESSIONS = ("happy", "serious", "concerned", "neutral")
OTHER_NAMES_FOR_PAUSE = ("break", "wait", "silence", "sleep", "delay")
NOT_TYPOS = ("cause", "applause", "clause", "use", "series", "neural", "concern", "nappy", "harpy", "hippy")

BRACKETS = regex.compile(r"\[([^\[\]]{1,60})\]|\[(?i:(\s{0,9}pause\b[^\[\]]{0,12}))")
PAUSE = regex.compile(
    r"pause(?:[\s:=]*(?P<amount>\d+(?:[.,]\d{1,2})?|\d*\.\d+)\s*(?P<unit>ms|s|secs?|seconds?))?", regex.I
)
DURATION = regex.compile(r"[\s:=]*[\d.,]+\s*(ms|s|secs?|seconds?)")


def split_at_tags(text: str) -> list[str | float]:
    """Returns the pieces of the text, with the seconds of each pause in place of its tag.

    Raises a `ScriptError` for what looks like a tag and is none. Other brackets are text.
    """
    pieces: list[str | float] = []
    start = 0
    for brackets in BRACKETS.finditer(text):
        if brackets[2]:
            raise ScriptError(f"The tag {brackets[0].strip()} needs a closing bracket, as in [pause 2s].")
        if pause := PAUSE.fullmatch(brackets[1].strip()):
            pieces += [text[start : brackets.start()], _seconds(pause)]
            start = brackets.end()
        else:
            _refuse_lookalike(brackets[0])
    return [*pieces, text[start:]]


def check_pause(seconds: float) -> float:
    if seconds > MAX_PAUSE_SECONDS:
        raise ScriptError(f"The script has a pause of {seconds:g} s, and the limit is {MAX_PAUSE_SECONDS} s.")
    return seconds


def _seconds(pause: regex.Match) -> float:
    if not pause["amount"]:
        return DEFAULT_PAUSE_SECONDS
    amount = float(pause["amount"].replace(",", "."))
    return amount / 1000 if pause["unit"].lower() == "ms" else amount


def _refuse_lookalike(tag: str) -> None:
    inside = tag[1:-1].strip().lower()
    name, rest = regex.fullmatch(r"/?(\p{L}*)(.*)", inside, regex.DOTALL).groups()
    advice = f"To have it read aloud, write \\{tag}."
    if inside in EXPRESSIONS:
        raise ScriptError(f"Expression tags such as {tag} are not supported yet, so remove it. {advice}")
    has_duration = bool(DURATION.fullmatch(rest))
    is_typo = name not in NOT_TYPOS and get_close_matches(
        name, ["pause", *EXPRESSIONS], 1, MIN_TYPO_SIMILARITY
    )
    is_pause = "pause" in regex.findall(r"\p{L}+", inside) or (name in OTHER_NAMES_FOR_PAUSE and has_duration)
    if is_pause or (is_typo and not regex.search(r"\p{L}{2}", "" if has_duration else rest)):
        raise ScriptError(f"{tag} is not a tag. A pause is written [pause 2s] or [pause 500ms]. {advice}")
