"""Recognises the documents that people give by mistake in place of a picture, a video or a sound."""

import re
from pathlib import Path

from talkface.pipelines.runtime.files import unreadable_error

START_BYTES = 4096
OFFICE_KINDS = {
    ".pptx": "a PowerPoint presentation",
    ".docx": "a Word document",
    ".xlsx": "an Excel workbook",
    ".odp": "a presentation",
    ".key": "a presentation",
    ".odt": "a text document",
    ".ods": "a spreadsheet",
}
TEXT_SUFFIXES = (".md", ".markdown", ".mdown", ".txt", ".text")
DECK_SUFFIXES = (".pptx", ".pptm", ".ppsx", ".ppsm", ".potx", ".potm")
ZIP = "a ZIP archive"
# Documents are recognised by their first bytes. The more specific patterns come first.
KINDS = {
    rb"%PDF-": "a PDF document",
    rb"%!PS": "a PostScript document",
    rb"PK\x03\x04": ZIP,
    rb"\xd0\xcf\x11\xe0": "a Microsoft Office document",
    rb"{\\rtf": "a text document",
    rb"WEBVTT|\[Script Info\]|\s*\d+\s+[\d:,.]+ --> ": "a subtitle file",
    rb"(?i)\s*<(!doctype html|html)": "a web page",
    rb"#EXTM3U|ffconcat": "a playlist",
    rb"\s*(<[?!][^>]*>\s*)*<svg": "SVG code, which must first be exported as a PNG",
    rb"[\t\r\n -~\x80-\xf4]+\Z": "a text file",
}


def is_named_as_recording(name: str) -> bool:
    """Returns whether a presentation's source is a recording, as far as its name can tell."""
    return Path(name).suffix.lower() not in ("", *TEXT_SUFFIXES, *DECK_SUFFIXES)


def refuse_document(path: Path) -> None:
    """Raises an error that says what the file is, if it is a document. Call it once decoding has failed."""
    with path.open("rb") as file:
        start = file.read(START_BYTES).removeprefix(b"\xef\xbb\xbf")
    for pattern, kind in KINDS.items():
        if re.match(pattern, start):
            # Office files are all ZIP archives, so their names tell them apart.
            name = OFFICE_KINDS.get(path.suffix.lower(), ZIP) if kind == ZIP else kind
            raise unreadable_error(path, f"it is not a picture, video or sound, but {name}")
