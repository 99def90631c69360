"""Divides lines of speech into caption cues, which have one or two rows and are broken between phrases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from unicodedata import east_asian_width

import regex

from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.subtitles.direction import is_right_to_left, mark_direction
from talkface.pipelines.speech.subtitles.line_breaks import join_into_phrases
from talkface.pipelines.speech.text.english.abbreviations import ends_sentence

MAX_ROW_COLUMNS = 42  # A Chinese or Japanese character takes two columns.


@dataclass(frozen=True)
class CueTiming:
    """The rules for how long a cue is shown."""

    max_seconds: float = 7  # Words that take longer to say are divided between cues.
    min_seconds: float = 1  # A cue stays this long, unless the next one is due.
    max_pause_seconds: float = 0.7  # No cue lasts through a longer pause.
    linger_seconds: float = 0.3  # A cue stays this long after its last word.
    min_gap_seconds: float = 0.2  # A shorter gap between cues would flicker, so it is closed.
    min_crowded_seconds: float = 0.01  # A cue has this long even if the next one starts with it.


@dataclass(frozen=True)
class BreakCosts:
    """The cost of each kind of break between two rows or cues. The cheapest break is taken."""

    at_punctuation: float = 0
    before_clause: float = 0.4
    elsewhere: float = 0.7
    inside_phrase: float = 1.4
    imbalance: float = 1.5  # This much is added if one side of the break has nearly all of the text.


TIMING = CueTiming()
COSTS = BreakCosts()

CLAUSE_OPENER = regex.compile(
    r" (and|but|or|so|because|that|which|who|when|while|where|if|to|of|in|on|at|for|with|from|by|into)"
)
# These words and numbers belong with the word after them.
PHRASE_OPENER = regex.compile(r" (?i:a|an|the|of|to|in|on|at|for|and|my|your|our|its|their|[$£€]?[\d.,:]*\d)")
PHRASE_END = regex.compile(r"[\p{Terminal_Punctuation}…\u2013\u2014)\]]\W*$")
INITIALS = regex.compile(r"(\p{L}\.){2,}|\p{Lu}\.")
COMBINING_MARK = regex.compile(r"\p{Mn}")


def make_cues(lines: Sequence[Line], seconds: float, with_speakers: bool = False) -> list[Line]:
    """Returns the cues for a video that lasts `seconds`. They are in order, and do not overlap.

    No cue spans two lines of speech. A cue's text has a line break between its rows.
    """
    spoken = [
        replace(cue, speaker=line.speaker) if with_speakers else cue
        for line in lines
        for words in _split_at_pauses(
            [word for word in line.words if word.start < seconds and word.text.strip()]
        )
        for cue in _fit_into_cues(list(join_into_phrases(words)))
    ]
    right_to_left = is_right_to_left(" ".join(cue.text for cue in spoken))
    cues, last_end = [], 0.0
    for cue, next_start in zip(spoken, [*(cue.start for cue in spoken[1:]), seconds]):
        start = max(cue.start, last_end)
        end = max(cue.end + TIMING.linger_seconds, start + TIMING.min_seconds)
        if next_start - end < TIMING.min_gap_seconds:
            end = next_start
        last_end = max(end, start + TIMING.min_crowded_seconds)
        cues.append(replace(cue, text=mark_direction(cue.text, right_to_left), start=start, end=last_end))
    return cues


def _split_at_pauses(words: Sequence[Word]) -> list[Sequence[Word]]:
    pauses = [
        index
        for index, (word, next_word) in enumerate(pairwise(words), 1)
        if next_word.start - word.end > TIMING.max_pause_seconds
    ]
    return [words[start:stop] for start, stop in pairwise([0, *pauses, len(words)])] if words else []


def _fit_into_cues(words: Sequence[Word]) -> Iterator[Line]:
    """Yields one cue if the words fit on two rows. Otherwise it divides them at the cheapest break."""
    columns_before = list(accumulate((_count_columns(word.text) for word in words), initial=0))

    def fits_on_row(start: int, stop: int) -> bool:
        leading_space = words[start].text.startswith(" ")
        return columns_before[stop] - columns_before[start] - leading_space <= MAX_ROW_COLUMNS

    def cost(index: int) -> float:
        imbalance = (2 * columns_before[index] / columns_before[-1] - 1) ** 2
        return _break_cost(words[index - 1], words[index]) + COSTS.imbalance * imbalance

    cue, breaks = Line.from_words(words), range(1, len(words))
    is_brief = cue.end - cue.start <= TIMING.max_seconds
    row_breaks = [index for index in breaks if fits_on_row(0, index) and fits_on_row(index, len(words))]
    if not breaks or (is_brief and fits_on_row(0, len(words))):
        yield cue
    elif is_brief and row_breaks:
        index = min(row_breaks, key=cost)
        top, bottom = Line.from_words(words[:index]), Line.from_words(words[index:])
        yield replace(cue, text=f"{top.text}\n{bottom.text}")
    else:
        index = min(breaks, key=cost)
        yield from _fit_into_cues(words[:index])
        yield from _fit_into_cues(words[index:])


def _break_cost(word: Word, next_word: Word) -> float:
    text = word.text.lstrip(' ("“')
    is_abbreviation = text.endswith(".") and ends_sentence(text + next_word.text, len(text) - 1) is False
    if is_abbreviation or INITIALS.fullmatch(text) or PHRASE_OPENER.fullmatch(word.text):
        return COSTS.inside_phrase
    if PHRASE_END.search(word.text) or next_word.text.startswith((" (", " [")):
        return COSTS.at_punctuation
    return COSTS.before_clause if CLAUSE_OPENER.fullmatch(next_word.text) else COSTS.elsewhere


def _count_columns(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in COMBINING_MARK.sub("", text))
