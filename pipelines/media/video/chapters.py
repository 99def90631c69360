"""Defines chapters, and reads and writes them in ffmpeg's metadata format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

# In a metadata file, a backslash makes the next character plain text, even a line break.
METADATA_LINE = re.compile(r"(?:\\.|[^\\\n])+", re.DOTALL)
ESCAPED = re.compile(r"\\(.)", re.DOTALL)
SPECIAL = re.compile(r"[=;#\\\r\n]")


@dataclass(frozen=True, order=True)
class Chapter:
    start: float  # Times are in seconds.
    end: float
    title: str


def fit_chapters(chapters: Iterable[Chapter], seconds: float) -> list[Chapter]:
    """Returns the chapters of a video that is cut or extended to `seconds`. The last one ends with it."""
    kept = [replace(chapter, end=min(chapter.end, seconds)) for chapter in chapters]
    kept = [chapter for chapter in kept if chapter.start < chapter.end]
    return [*kept[:-1], replace(kept[-1], end=seconds)] if kept else []


def parse_chapters(metadata: str) -> list[Chapter]:
    """Reads the chapters of a metadata file that ffmpeg wrote."""
    sections: list[dict[str, str]] = [{}]  # The first section has the file's own tags.
    for line in METADATA_LINE.findall(metadata):
        if line == "[CHAPTER]":
            sections.append({})
        else:
            name, _, value = line.partition("=")
            # The times come first, so a tag of the same name does not replace them.
            sections[-1].setdefault(name.lower(), ESCAPED.sub(r"\1", value))
    chapters = []
    for fields in sections[1:]:
        start, end = (float(int(fields[name]) * Fraction(fields["timebase"])) for name in ("start", "end"))
        chapters.append(Chapter(max(start, 0), end, fields.get("title", "")))
    return sorted(chapters)


def format_chapters(chapters: Iterable[Chapter]) -> str:
    """Returns a metadata file for ffmpeg, in which every title is only text."""
    lines = [";FFMETADATA1"]
    for chapter in chapters:
        text = SPECIAL.sub(r"\\\g<0>", chapter.title.replace("\0", ""))
        # After a final backslash, even an escaped one, ffmpeg would join the next line to the title.
        text += " " if text.endswith("\\") else ""
        times = f"START={round(chapter.start * 1000)}", f"END={round(chapter.end * 1000)}"
        lines += ["[CHAPTER]", "TIMEBASE=1/1000", *times, f"title={text}"]
    return "\n".join(lines) + "\n"
