"""Reads and writes subtitle files. Each cue is a `Line`, whose text has a line break between its rows."""

import html
from collections.abc import Sequence
from itertools import dropwhile

import pysubs2
import regex

from talkface.pipelines.options.speech import CaptionFormat
from talkface.pipelines.speech.lines import Line

# pysubs2 and many players take these for white space, or for a drawing that hides the whole cue.
ASS_ESCAPE = regex.compile(r"\\(?=[hnNp])")
SRT_MARKUP = regex.compile(r"<(?=/?[A-Za-z][^<>]*>)|\{(?=\\|[A-Za-z]:)")


def format_subtitles(cues: Sequence[Line], caption_format: CaptionFormat) -> str:
    """Returns the content of an SRT or WebVTT file."""
    subtitles = pysubs2.SSAFile()
    for cue in cues:
        text = _escape(cue.text, caption_format)
        subtitles.append(pysubs2.SSAEvent(round(cue.start * 1000), round(cue.end * 1000), text))
    return subtitles.to_string(caption_format, keep_ssa_tags=True)  # Otherwise it drops all text in braces.


def read_vtt(text: str) -> list[Line]:
    """Returns the cues of a file that talkface wrote, with or without cue numbers.

    pysubs2's reader would lose text. It takes a last row that is a number for the next cue's number,
    and a row that holds two times, such as "01:23.45 to 01:19.80", for the start of a new cue.
    """
    cues = []
    for block in text.strip().split("\n\n")[1:]:
        times, *rows = dropwhile(str.isdigit, block.split("\n"))
        start, end = map(_parse_timestamp, times.split(" --> "))
        cues.append(Line(html.unescape("\n".join(rows)), start, end))
    return cues


def _escape(text: str, caption_format: CaptionFormat) -> str:
    """Keeps text from being taken for markup. Where there is no escape, a word joiner breaks the markup."""
    text = ASS_ESCAPE.sub("\\g<0>\u2060", text)
    return html.escape(text, quote=False) if caption_format == "vtt" else SRT_MARKUP.sub("\\g<0>\u2060", text)


def _parse_timestamp(timestamp: str) -> float:
    hours, minutes, seconds = map(float, timestamp.split(":"))
    return 3600 * hours + 60 * minutes + seconds
