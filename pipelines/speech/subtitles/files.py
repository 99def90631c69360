"""Reads and writes subtitle files. Each cue is a `Line`, whose text has a line break between its rows."""

import html
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import regex

from talkface.pipelines.errors import LimitError
from talkface.pipelines.media.text import read_text
from talkface.pipelines.options.retake import parse_time
from talkface.pipelines.options.speech import CaptionFormat
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.subtitles.dialogue import extract_dialogue, protect_dialogue
from talkface.pipelines.speech.text.script import ScriptError

MAX_SUBTITLE_BYTES = 8 * 2**20  # Times and markup can take many times the space of the words.
MAX_CUE_CHARACTERS = 3000  # The time that finding a cue's markup can take grows with its length squared.

TIMESTAMP = r"(?:\d{1,4}:)?\d{1,2}:[0-5]?\d(?:[.,]\d{1,9})?"
ARROW = r"[-\u2013\u2014]+ ?>"  # A word processor turns the two hyphens into a dash.
CUE_TIMES = regex.compile(rf"\s*({TIMESTAMP})\s*{ARROW}\s*({TIMESTAMP})(?:\s|$)")
# A row like this is refused if it is not valid, since it would otherwise be read aloud.
LOOKS_LIKE_TIMES = regex.compile(rf"\s*-?\d+:\S+?\s*(?:-->|{ARROW}\s*\d+:\d+[:.,]\d)")
NEXT_CUE_NUMBER = regex.compile(r"(?:^|\n)[^\S\n]*\d+\s*\Z")
INVISIBLE = regex.compile(r"[\ufeff\u200b\x1a]")  # Joined files have a byte order mark in the middle.
# pysubs2 and many players take these for white space, or for a drawing that hides the whole cue.
ASS_ESCAPE = regex.compile(r"\\(?=[hnNp])")
SRT_MARKUP = regex.compile(r"<(?=/?[A-Za-z][^<>]*>)|\{(?=\\|[A-Za-z]:)|--(?=>)")


def format_subtitles(cues: Sequence[Line], caption_format: CaptionFormat, to_be_spoken: bool = False) -> str:
    """Returns the content of an SRT or WebVTT file, with the name of each speaker who has one.

    With `to_be_spoken`, `read_subtitles` gives back every word, even one that looks like a description.
    """
    import pysubs2  # It is slow to import, and most videos have no caption file.

    subtitles = pysubs2.SSAFile()
    for cue in map(protect_dialogue, cues) if to_be_spoken else cues:
        text = _name_tag(cue.speaker, caption_format) + _escape(cue.text, caption_format)
        subtitles.append(pysubs2.SSAEvent(round(cue.start * 1000), round(cue.end * 1000), text))
    return subtitles.to_string(caption_format, keep_ssa_tags=True)  # Otherwise it drops all text in braces.


def read_subtitles(source: Path | str, names: Collection[str] = ()) -> list[Line]:
    """Returns what is said in an SRT or WebVTT file, or in its text, as lines in order of time.

    Each line is on one row, without styling or descriptions of sounds, and has its speaker if the file names
    one. `names` are speakers who are known to be in it.
    """
    text = read_text(source, MAX_SUBTITLE_BYTES) if isinstance(source, Path) else source
    cues = sorted(_parse_cues(text), key=lambda cue: cue.start)
    if long := next((cue for cue in cues if len(cue.text) > MAX_CUE_CHARACTERS), None):
        raise LimitError(
            f"The cue at {long.start:g} s has {len(long.text):,} characters, "
            f"and the limit is {MAX_CUE_CHARACTERS:,}."
        )
    return extract_dialogue(cues, names)


def read_vtt(text: str) -> list[Line]:
    """Returns the cues of a caption file that talkface wrote, with exactly their text."""
    return [replace(cue, text=html.unescape(cue.text)) for cue in _parse_cues(text)]


def _parse_cues(text: str) -> Iterator[Line]:
    """Yields each cue with its markup.

    pysubs2's reader would lose text. It takes a last row that is a number for the next cue's number,
    and a row that holds two times, such as "01:23.45 to 01:19.80", for the start of a new cue.
    """
    rows = INVISIBLE.sub("", text).splitlines()
    headings = [index for index, row in enumerate(rows) if LOOKS_LIKE_TIMES.match(row)]
    if not headings:
        raise ScriptError("The subtitles have no SRT or WebVTT cues. Save them in one of those formats.")
    preamble = "\n".join(rows[: headings[0]]).strip()
    is_vtt, is_numbered = preamble.startswith("WEBVTT"), preamble[-1:].isdigit()
    for heading, stop in pairwise([*headings, len(rows)]):
        body = rows[heading + 1 : stop]
        if is_vtt and "" in body:
            body = body[: body.index("")]  # Notes, styles and the next cue's name follow an empty row.
        elif stop < len(rows) and is_numbered:
            body = NEXT_CUE_NUMBER.sub("", "\n".join(body)).split("\n")
        start, end = _parse_times(rows[heading], heading + 1)
        yield Line("\n".join(row.strip() for row in body if row.strip()), start, end)


def _parse_times(row: str, row_number: int) -> tuple[float, float]:
    where = f"Line {row_number} of the subtitles, {row.strip()[:60]!r},"
    if not (match := CUE_TIMES.match(row)):
        raise ScriptError(f"{where} should give two times, as in 00:01:02,500 --> 00:01:04,000.")
    start, end = map(parse_time, match.groups())
    if end < start:
        raise ScriptError(f"{where} ends before it starts.")
    return start, end


def _name_tag(speaker: str | None, caption_format: CaptionFormat) -> str:
    """SRT has no markup for a speaker, so it takes a label that cannot be mistaken for speech."""
    if not speaker:
        return ""
    name = _escape(speaker, caption_format)
    return f"<v {name}>" if caption_format == "vtt" else f"[{name}]: "


def _escape(text: str, caption_format: CaptionFormat) -> str:
    """Keeps text from being taken for markup. Where there is no escape, a word joiner breaks the markup."""
    text = ASS_ESCAPE.sub("\\g<0>\u2060", text)
    return html.escape(text, quote=False) if caption_format == "vtt" else SRT_MARKUP.sub("\\g<0>\u2060", text)
