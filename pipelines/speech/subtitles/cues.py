"""Timed words become captions: cues of one or two lines, broken at phrases, as SRT or WebVTT."""

import html
from collections.abc import Iterator, Sequence
from itertools import accumulate, dropwhile, pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

import pysubs2
import regex

from talkface.pipelines.options.speech import CaptionFormat
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.subtitles.direction import is_right_to_left, mark_direction
from talkface.pipelines.speech.subtitles.line_breaks import join_into_phrases
from talkface.pipelines.speech.text import english

LINE_COLUMNS = 42  # a Chinese or Japanese character takes two
LONGEST_SECONDS, SHORTEST_SECONDS = 7, 1
PAUSE_SECONDS = 0.7  # no cue lasts through one
LINGER_SECONDS = 0.3  # after the last word
MIN_GAP_SECONDS = 0.2  # between cues; a shorter one would flicker
# What a break costs.
UNEVEN = 1.5  # if one part has nearly all
AT_PUNCTUATION, BEFORE_CLAUSE, ELSEWHERE, INSIDE_PHRASE = 0, 0.4, 0.7, 1.4

CLAUSE_OPENER = regex.compile(
    r" (and|but|or|so|because|that|which|who|when|while|where|if|to|of|in|on|at|for|with|from|by|into)"
)
LEANS_FORWARD = regex.compile(r" (?i:a|an|the|of|to|in|on|at|for|and|my|your|our|its|their|[$£€]?[\d.,:]*\d)")
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")
PHRASE_END = regex.compile(r"[\p{Terminal_Punctuation}…\u2013\u2014)\]]\W*$")
SHORTENED = regex.compile(r"(\p{L}\.){2,}|\p{Lu}\.")
COMBINING_MARK = regex.compile(r"\p{Mn}")
# pysubs2 and many players take these for white space, or for a drawing that hides the whole cue.
ASS_ESCAPE = regex.compile(r"\\(?=[hnNp])")
SRT_MARKUP = regex.compile(r"<(?=/?[A-Za-z][^<>]*>)|\{(?=\\|[A-Za-z]:)")


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    lines: tuple[str, ...]


def make_cues(lines: Sequence[Line], seconds: float) -> list[Cue]:
    """Of a video that lasts `seconds`. They are in order, and do not overlap."""
    words = [word for line in lines for word in line.words if word.start < seconds and word.text.strip()]
    found = [cue for sentence in _sentences(words) for cue in _fitted(list(join_into_phrases(sentence)))]
    right_to_left = is_right_to_left(_line(words))
    cues, last_end = [], 0.0
    for cue, following in zip(found, [*(cue.start for cue in found[1:]), seconds]):
        start = max(cue.start, last_end)
        wanted = max(cue.end + LINGER_SECONDS, start + SHORTEST_SECONDS)
        end = following if following - wanted < MIN_GAP_SECONDS else wanted
        last_end = max(end, start + 0.01)
        cues.append(Cue(start, last_end, mark_direction(cue.lines, right_to_left)))
    return cues


def as_text(cues: Sequence[Cue], kind: CaptionFormat) -> str:
    """Returns the content of an SRT or WebVTT file."""
    subtitles = pysubs2.SSAFile()
    for cue in cues:
        text = _escaped("\n".join(cue.lines), kind)
        subtitles.append(pysubs2.SSAEvent(round(cue.start * 1000), round(cue.end * 1000), text))
    return subtitles.to_string(kind, keep_ssa_tags=True)  # Otherwise it would drop all text in braces.


def _escaped(text: str, kind: CaptionFormat) -> str:
    """Keeps text from being taken for markup. Where there is no escape, a word joiner breaks the markup."""
    text = ASS_ESCAPE.sub("\\g<0>\u2060", text)
    return html.escape(text, quote=False) if kind == "vtt" else SRT_MARKUP.sub("\\g<0>\u2060", text)


def read_vtt(text: str) -> list[Cue]:
    """Returns the cues of a file that talkface wrote, with or without cue numbers."""
    cues = []
    for block in text.strip().split("\n\n")[1:]:
        times, *lines = dropwhile(str.isdigit, block.split("\n"))
        start, end = map(_seconds, times.split(" --> "))
        cues.append(Cue(start, end, tuple(map(html.unescape, lines))))
    return cues


def _seconds(clock: str) -> float:
    hours, minutes, seconds = map(float, clock.split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _sentences(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    start = 0
    for index, (word, following) in enumerate(pairwise(words), 1):
        stops = SENTENCE_END.search(word.text) and not following.text.lstrip()[0].islower()
        if (stops and not _is_shortened(word, following)) or following.start - word.end > PAUSE_SECONDS:
            yield words[start:index]
            start = index
    if words:
        yield words[start:]


def _is_shortened(word: Word, following: Word) -> bool:
    text = word.text.lstrip(' ("“')
    is_title = text.endswith(".") and english.ends_no_sentence("", text[:-1], following.text.strip())
    return is_title or bool(SHORTENED.fullmatch(text))


def _fitted(words: Sequence[Word]) -> Iterator[Cue]:
    columns = list(accumulate(_columns(word.text) for word in words))
    total, indent = columns[-1], [word.text.startswith(" ") for word in words]

    def cost(index: int) -> float:
        return (
            _break_cost(words[index - 1], words[index]) + UNEVEN * (2 * columns[index - 1] / total - 1) ** 2
        )

    def fits(index: int) -> bool:
        return max(columns[index - 1] - indent[0], total - columns[index - 1] - indent[index]) <= LINE_COLUMNS

    start, end, breaks = words[0].start, words[-1].end, range(1, len(words))
    brief = end - start <= LONGEST_SECONDS
    if not breaks or (brief and total - indent[0] <= LINE_COLUMNS):
        yield Cue(start, end, (_line(words),))
    elif brief and (index := min(filter(fits, breaks), key=cost, default=0)):
        yield Cue(start, end, (_line(words[:index]), _line(words[index:])))
    else:
        index = min(breaks, key=cost)
        yield from _fitted(words[:index])
        yield from _fitted(words[index:])


def _break_cost(word: Word, following: Word) -> float:
    if LEANS_FORWARD.fullmatch(word.text) or _is_shortened(word, following):
        return INSIDE_PHRASE
    if PHRASE_END.search(word.text) or following.text.startswith((" (", " [")):
        return AT_PUNCTUATION
    return BEFORE_CLAUSE if CLAUSE_OPENER.fullmatch(following.text) else ELSEWHERE


def _columns(text: str) -> int:
    spacing = COMBINING_MARK.sub("", text)
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in spacing)


def _line(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()
