"""Finds what is said, and by whom, among the styling and descriptions that subtitles also hold."""

import html
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

import regex

from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.text.sentences import group_into_lines

MAX_JOINED_PAUSE_SECONDS = 1  # Cues that are further apart are said apart, each at its own time.
MAX_JOINED_SECONDS = 12  # No more cues are joined, so that a sentence cannot run far ahead of the picture.
REPEAT_SECONDS = 0.05  # Scrolling captions repeat a row within this time, or for no longer than it.

WORD_JOINER = "\u2060"  # It is invisible, and keeps what it interrupts from being taken for markup.
RUBY_TEXT = r"<rt>.*?</rt>"
HTML_TAG = r"</?(?:[biusc]|font|span|em|strong|ruby|lang)(?:[ .][^<>]*)?>|</v>|<[\d:.]+>"
ASS_TAG = r"\{(?:\\|[A-Za-z]:)[^{}]*\}"
STYLING = regex.compile(f"{RUBY_TEXT}|{HTML_TAG}|{ASS_TAG}", regex.IGNORECASE)
ROW_BREAK = regex.compile(r"\\N|<br ?/?>")
ENTITY = regex.compile(r"&#?\w+;")
FORMATTING_MARKS = regex.compile(r"[\u2060\p{Bidi_Control}]")

NAME_TAG = regex.compile(r"<v(?:\.[^\s<>]+)?\s+(?P<name>[^<>]+)>|^\[(?P<name>.+?)\]:\s*")
NAME_LABEL = regex.compile(r"(?P<name>(?i:speaker)[ _]?\d+|(?:\p{Lu}[\p{L}.'-]* ?){1,3}):(?:\s+|$)")
NEW_SPEAKER = regex.compile(r"(?:[-\u2010\u2013\u2014](?![\d-])|>>+|(?:&gt;){2,})\s*")
BRACKETED = r"\[[^\]]*\]|\u3010[^\u3011]*\u3011|^\*[^*]+\*$"
LYRICS = r"[♪♫][^♪♫]*[♪♫]*"
# Round brackets inside a sentence hold an aside, which is said, unless it is several words in capitals.
ROUND_BRACKETED = r"(?<=^\s*|\p{Sentence_Terminal}\s+)[(\uff08][^)\uff09]*[)\uff09]|\(\p{Lu}+(?:\s\p{Lu}+)+\)"
DESCRIPTION = regex.compile(f"(?!.{WORD_JOINER})(?:{BRACKETED}|{LYRICS}|{ROUND_BRACKETED})")
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]"
SPACE_IN_UNSPACED_TEXT = regex.compile(rf"(?<={UNSPACED})\n(?={UNSPACED})")
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}")


def extract_dialogue(cues: Sequence[Line], names: Collection[str] = ()) -> list[Line]:
    """Returns a line for each speaker's turn in each cue. A name holds until another speaker takes over."""
    cues = list(_without_repeats(replace(cue, text=_without_styling(cue.text)) for cue in cues))
    names = {name.casefold() for name in (*names, *_labelled_names(cues))}
    lines, speaker = [], None
    for cue in cues:
        for turn in _split_turns(cue.text, names):
            if dash := NEW_SPEAKER.match(turn):
                turn, speaker = turn[dash.end() :], None
            if name := _match_name(turn, names):
                turn, speaker = turn[name.end() :], _plain_text(name["name"])
            if any(map(str.isalnum, text := _plain_text(DESCRIPTION.sub(" ", turn)))):
                lines.append(Line(text, cue.start, cue.end, speaker=speaker))
    return [line for _, together in groupby(lines, lambda line: line.start) for line in _share([*together])]


def protect_dialogue(line: Line) -> Line:
    """Marks any of a line's speech that would be read back as markup, a description or a speaker."""
    text = line.text
    for markup in (DESCRIPTION, STYLING, ENTITY):
        text = markup.sub(lambda found: found[0][0] + WORD_JOINER + found[0][1:], text)
    if not line.speaker and (NEW_SPEAKER.match(text) or NAME_LABEL.match(text)):
        text = WORD_JOINER + text
    return replace(line, text=text)


def join_sentences(cues: Sequence[Line], language: str) -> list[Line]:
    """Regroups the cues that a sentence runs across into whole sentences. Other cues stay as they are."""
    is_punctuated = any(SENTENCE_END.search(cue.text) for cue in cues)
    runs: list[list[Line]] = []
    for cue in cues:
        if runs and _continues(runs[-1], cue, language, is_punctuated):
            runs[-1].append(cue)
        else:
            runs.append([cue])
    return [line for run in runs for line in (run if len(run) == 1 else _sentences(run, language))]


def _without_styling(text: str) -> str:
    return ROW_BREAK.sub("\n", STYLING.sub("", text)).replace("\\h", " ")


def _plain_text(text: str) -> str:
    text = FORMATTING_MARKS.sub("", ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    return " ".join(SPACE_IN_UNSPACED_TEXT.sub("", text).split())


def _without_repeats(cues: Iterable[Line]) -> Iterator[Line]:
    """Drops a cue that is given twice, and the row that scrolling captions carry over from the last cue."""
    last = Line("", -1, -1)
    for cue in cues:
        first_row, _, other_rows = cue.text.partition("\n")
        is_carried_over = first_row == last.text.split("\n")[-1] and cue.start - last.end < REPEAT_SECONDS
        if is_carried_over and (other_rows or cue.end - cue.start < REPEAT_SECONDS):
            yield replace(cue, text=other_rows)
        elif cue != last:
            yield cue
        last = cue


def _labelled_names(cues: Sequence[Line]) -> list[str]:
    """Returns the speakers in a file that names them as in "Ann: Hello."

    "Warning: it is hot." has the same form. So labels are names only if there are several, and either they
    are in capitals or the first words have one. A file that has proper name tags needs no labels.
    """
    rows = [row for cue in cues for row in cue.text.split("\n") if DESCRIPTION.sub("", row).strip()]
    rows = [row[dash.end() :] if (dash := NEW_SPEAKER.match(row)) else row for row in rows]
    labels = [label["name"] for row in rows if (label := NAME_LABEL.match(row))]
    if not labels or any(map(NAME_TAG.match, rows)):
        return []
    names = labels if NAME_LABEL.match(rows[0]) else [label for label in labels if label.isupper()]
    return names if len(names) > 1 else []


def _match_name(text: str, names: Collection[str]) -> regex.Match | None:
    label = regex.match(r"(?P<name>[^:\n]+):\s*", text)
    return NAME_TAG.match(text) or (label if label and label["name"].casefold() in names else None)


def _split_turns(text: str, names: Collection[str]) -> list[str]:
    turns: list[str] = []
    for row in regex.sub(r"(?=<v[ .])(?<=\w.*)", "\n", text).split("\n"):
        row = row.strip()
        if not turns or NEW_SPEAKER.match(row) or _match_name(row, names):
            turns.append(row)
        else:
            turns[-1] += "\n" + row
    return turns


def _share(lines: list[Line]) -> list[Line]:
    """Divides the time of lines that start together among them, by the length of their text."""
    if len(lines) == 1:
        return lines
    spans = _divide(lines[0].start, max(line.end for line in lines), [line.text for line in lines])
    return [replace(line, start=start, end=end) for line, (start, end) in zip(lines, spans)]


def _divide(start: float, end: float, texts: Sequence[str]) -> Iterator[tuple[float, float]]:
    counts = list(accumulate(map(len, texts), initial=0))
    return pairwise(round(start + (end - start) * count / counts[-1], 3) for count in counts)


def _continues(run: Sequence[Line], cue: Line, language: str, is_punctuated: bool) -> bool:
    last = run[-1]
    if cue.speaker != last.speaker or cue.start - last.end > MAX_JOINED_PAUSE_SECONDS:
        return False
    if cue.end - run[0].start > MAX_JOINED_SECONDS or (not is_punctuated and cue.text[0].isupper()):
        return False
    return any(line.start < cue.start < line.end for line in _sentences([last, cue], language))


def _sentences(run: Sequence[Line], language: str) -> list[Line]:
    """Returns the sentences of consecutive cues. Each cue's time is shared among its words."""
    words = []
    for cue, stop in zip(run, [*(cue.start for cue in run[1:]), run[-1].end]):
        texts = regex.findall(r" ?\S+", cue.text if regex.match(UNSPACED, cue.text) else f" {cue.text}")
        spans = _divide(cue.start, min(cue.end, stop), texts)
        words += [Word(text, start, end) for text, (start, end) in zip(texts, spans)]
    return [
        replace(run[0], text=s.text, start=s.start, end=s.end, words=())
        for s in group_into_lines(words, language)
    ]
